// Package http1 serves HTTP/1.0 and HTTP/1.1 with less work for each request than http.Server.
//
// All parsing is left to http.ReadRequest. The savings are in what surrounds it: a request runs on its connection's
// goroutine alone, and its answer is sent in one write. In return, a handler cannot stream its answer, take over the
// connection, or send a 1xx status. It must set Content-Type itself.
package http1

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Server serves one listener. Its fields and methods mean what those of http.Server do, but every field must be set.
type Server struct {
	Handler http.Handler
	// ConnContext returns the context that a connection's requests take their values from.
	ConnContext func(context.Context, net.Conn) context.Context
	// ConnState is told only of StateActive, after a request's header, and of StateIdle, after its answer.
	ConnState                func(net.Conn, http.ConnState)
	ReadTimeout, IdleTimeout time.Duration
	MaxHeaderBytes           int
	Logger                   *slog.Logger

	stopping atomic.Bool // set only while mu is held
	serving  sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener
	conns    map[*conn]struct{}
}

// acceptPause is the wait after a failure to accept, such as a lack of file descriptors.
const acceptPause = 100 * time.Millisecond

// Serve accepts connections until the listener is closed. After Shutdown or Close, it returns http.ErrServerClosed.
func (s *Server) Serve(l net.Listener) error {
	defer l.Close()
	s.mu.Lock()
	s.listener = l
	s.conns = map[*conn]struct{}{}
	s.mu.Unlock()
	for !s.stopping.Load() {
		accepted, err := l.Accept()
		switch {
		case err == nil:
			s.start(newConn(s, accepted))
		case !errors.Is(err, net.ErrClosed):
			s.Logger.Error("a connection cannot be accepted", "error", err)
			time.Sleep(acceptPause)
		case !s.stopping.Load():
			return err
		}
	}
	return http.ErrServerClosed
}

// start serves a connection on a new goroutine, unless the server is stopping.
func (s *Server) start(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.Load() {
		_ = c.socket.Close()
		return
	}
	s.conns[c] = struct{}{}
	s.serving.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// Shutdown closes the listener and the idle connections, and waits until the requests under way are answered or ctx ends.
func (s *Server) Shutdown(ctx context.Context) error {
	conns, err := s.stopAccepting()
	for _, c := range conns {
		if c.claim() {
			_ = c.socket.Close()
		}
	}
	finished := make(chan struct{})
	go func() {
		s.serving.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close closes the listener and every connection. It does not wait for handlers to return.
func (s *Server) Close() error {
	conns, err := s.stopAccepting()
	for _, c := range conns {
		_ = c.socket.Close()
	}
	return err
}

// stopAccepting closes the listener, and returns the connections that are open.
func (s *Server) stopAccepting() (open []*conn, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasStopping := s.stopping.Swap(true)
	if s.listener != nil && !wasStopping {
		err = s.listener.Close()
	}
	return slices.Collect(maps.Keys(s.conns)), err
}
