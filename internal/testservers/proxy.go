package testservers

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Proxied is a server with a proxy before it.
type Proxied struct {
	// Address is where clients connect.
	Address string
	Server  *Process
	*Proxy
}

// Behind puts a proxy before the servers that start makes.
func Behind(start func(dir string) (*Process, error)) func(dir string) (*Proxied, error) {
	return func(dir string) (*Proxied, error) {
		p, err := start(dir)
		if err != nil {
			return nil, err
		}
		proxy, err := listen(loopback(freePort()), p.Address)
		if err != nil {
			p.Kill()
			return nil, err
		}
		return &Proxied{Address: proxy.listener.Addr().String(), Server: p, Proxy: proxy}, nil
	}
}

// Kill ends the server and its proxy.
func (p *Proxied) Kill() {
	p.Server.Kill()
	p.close()
}

// Proxy passes connections on to a server. It can slow them, cut them, and show what clients send.
type Proxy struct {
	listener net.Listener
	delay    atomic.Int64
	losing   atomic.Bool
	tap      atomic.Pointer[func([]byte)]

	mu    sync.Mutex
	cut   bool
	conns map[net.Conn]bool
}

func listen(address, server string) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, conns: map[net.Conn]bool{}}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, server)
		}
	}()
	return p, nil
}

// Delay adds d to every round trip from now on.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Tap has see called with all that clients send from now on, before the server gets it.
func (p *Proxy) Tap(see func(sent []byte)) { p.tap.Store(&see) }

// largeAnswer is more than HBase's own parts say to each other.
const largeAnswer = 4 << 10

// LoseAnswer breaks the connection that the server next sends a large answer on.
func (p *Proxy) LoseAnswer() { p.losing.Store(true) }

// Cut parts the server from its clients, with its data intact, or joins them again.
func (p *Proxy) Cut(cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = cut
	if cut {
		for conn := range p.conns {
			conn.Close()
		}
	}
}

func (p *Proxy) close() {
	p.listener.Close()
	p.Cut(true)
}

// track notes that a client has come or gone, and reports whether it may stay.
func (p *Proxy) track(client net.Conn, open bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[client] = true
	if !open {
		delete(p.conns, client)
	}
	return !p.cut
}

func (p *Proxy) serve(client net.Conn, address string) {
	defer client.Close()
	defer p.track(client, false)
	if !p.track(client, true) {
		return
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	go p.forward(client, server)
	buffer := make([]byte, 64<<10)
	for n, err := server.Read(buffer); err == nil; n, err = server.Read(buffer) {
		if n > largeAnswer && p.losing.CompareAndSwap(true, false) {
			return
		}
		_, _ = client.Write(buffer[:n]) // a failure ends forward, which hangs up on the server
	}
}

// forward holds each piece back by the delay, counted from its own arrival, as a long wire would.
func (p *Proxy) forward(client, server net.Conn) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	defer close(pieces)
	go func() {
		defer server.Close()
		for piece := range pieces {
			time.Sleep(time.Until(piece.due))
			_, _ = server.Write(piece.data) // a failure ends serve, and so the pieces
		}
	}()
	buffer := make([]byte, 64<<10)
	for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
		due := time.Now().Add(time.Duration(p.delay.Load()))
		if see := p.tap.Load(); see != nil {
			(*see)(buffer[:n])
		}
		pieces <- piece{slices.Clone(buffer[:n]), due}
	}
}
