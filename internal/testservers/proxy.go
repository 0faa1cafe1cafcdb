package testservers

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Proxied is a server with a proxy in front of it.
type Proxied struct {
	// Address is where clients connect.
	Address string
	Server  *Process
	*Proxy
}

// Behind wraps a function that starts a server, so that the server gets a proxy in front of it.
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

// Proxy forwards TCP connections to a server. It can delay them, cut them, and show what clients send.
type Proxy struct {
	listener net.Listener
	delay    atomic.Int64 // a time.Duration
	loseNext atomic.Bool  // set by LoseAnswer
	tap      atomic.Pointer[func([]byte)]

	mu    sync.Mutex // guards the fields below
	cut   bool
	conns map[net.Conn]bool // the connections from clients
}

// listen starts a proxy at address, which forwards to the address server.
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

// Tap makes the proxy call see with everything that clients send from now on, before the server receives it.
func (p *Proxy) Tap(see func(sent []byte)) { p.tap.Store(&see) }

// largeAnswer is larger than any message between HBase's own components, which also pass through the proxy.
const largeAnswer = 4 << 10

// LoseAnswer makes the proxy drop the server's next large answer, and close that answer's connection.
func (p *Proxy) LoseAnswer() { p.loseNext.Store(true) }

// Cut starts a simulated network partition, or ends it if cut is false. During the partition, the proxy closes every
// connection, new ones included, while the server keeps running.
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

// admit records a client's connection. It returns false if the proxy is cut, and so must close the connection.
func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[client] = true
	return !p.cut
}

func (p *Proxy) forget(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, client)
}

// serve connects a client to the server at address, and copies the server's answers to the client.
func (p *Proxy) serve(client net.Conn, address string) {
	defer client.Close()
	defer p.forget(client)
	if !p.admit(client) {
		return
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	go p.forward(client, server)
	buffer := make([]byte, 64<<10)
	for n, err := server.Read(buffer); err == nil; n, err = server.Read(buffer) {
		if n > largeAnswer && p.loseNext.CompareAndSwap(true, false) {
			return
		}
		_, _ = client.Write(buffer[:n]) // A broken client also ends forward, which then closes the server's connection.
	}
}

// forward copies what a client sends to the server. It delays each piece from that piece's own arrival, as a slow network
// would, so that the delays do not add up.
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
			_, _ = server.Write(piece.data) // A broken server also ends serve, which then closes the client's connection.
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
