package http1

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const (
	readTimeout    = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 8 << 10
)

type anyServer interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
	Close() error
}

func newOurs(handler http.Handler) anyServer {
	return &Server{
		Handler: handler, ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context { return ctx },
		ConnState:   func(net.Conn, http.ConnState) {},
		Logger:      slog.New(slog.DiscardHandler),
	}
}

func newReference(handler http.Handler) anyServer {
	return &http.Server{
		Handler: handler, ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

// site is a server on a listener in memory. Tests run it on synctest's clock, so that timeouts are exact and take no time.
type site struct {
	anyServer
	t        *testing.T
	arrivals chan net.Conn // A nil connection makes Accept fail.
	closed   chan struct{}
	closing  sync.Once
}

func start(t *testing.T, server anyServer) *site {
	s := &site{anyServer: server, t: t, arrivals: make(chan net.Conn), closed: make(chan struct{})}
	served := make(chan error)
	go func() { served <- server.Serve(listener{s}) }()
	t.Cleanup(func() {
		_ = server.Close()
		if err := <-served; err != http.ErrServerClosed { //nolint:errorlint // Serve must return exactly this.
			t.Errorf("Serve returned %v", err)
		}
		time.Sleep(time.Second) // for connections that linger
	})
	return s
}

// dial opens a connection, and sends text on it.
func (s *site) dial(text string) net.Conn {
	client, server := net.Pipe()
	s.t.Cleanup(func() { _ = client.Close() })
	s.arrivals <- server
	send(client, text)
	return client
}

// send writes to a connection, and returns once the server has done all that it can.
func send(client net.Conn, text string) {
	if text != "" {
		go func() { _, _ = io.WriteString(client, text) }()
	}
	synctest.Wait()
}

type listener struct{ *site }

func (l listener) Accept() (net.Conn, error) {
	select {
	case accepted := <-l.arrivals:
		if accepted == nil {
			return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
		}
		return accepted, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (listener) Addr() net.Addr { return new(net.TCPAddr) }

// onBoth runs a test on this package's server and on net/http's, which shows that it expects what net/http does.
func onBoth(t *testing.T, test func(t *testing.T, serve func(http.HandlerFunc) *site)) {
	for name, newServer := range map[string]func(http.Handler) anyServer{"http1": newOurs, "reference": newReference} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(handler http.HandlerFunc) *site { return start(t, newServer(handler)) })
			})
		})
	}
}
