package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/requestid"
)

// listener bounds what clients can make the daemon hold before and after a handler runs: the number of
// connections, the bytes of requests that are still arriving, and answers that are not being read.
type listener struct {
	net.Listener
	// answers is the node's memory budget. Requests that are still arriving use the separate budget arrivals,
	// since their clients may stall and have shown no token yet.
	answers, arrivals *memory.Budget
	maxConnections    int64
	// writeTimeout is how long a client may take to accept what is sent to it.
	writeTimeout time.Duration
	refusals     refusals

	connections atomic.Int64
}

// Accept implements net.Listener.
func (l *listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.connections.Add(1) <= l.maxConnections {
			c := &conn{Conn: accepted, listener: l}
			c.answer.Budget = l.answers
			c.arrival.Budget = l.arrivals
			return c, nil
		}
		l.connections.Add(-1)
		l.refusals.count(connectionsLimit)
		_, _ = accepted.Write(rawRefusal()) // does not block, since a new connection's buffer is empty
		_ = accepted.Close()
	}
}

// rawRefusal returns the answer to a request that never reaches a handler. Its request id is new, since the caller's has not been read.
func rawRefusal() []byte {
	id := requestid.New()
	body := problemDocument(http.StatusServiceUnavailable, pastCapacity, id)
	return fmt.Appendf(nil, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: %s\r\nRetry-After: %s\r\n%s: %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s",
		problemType, retryAfter, requestIDHeader, id, len(body), body)
}

// conn is a connection that charges its current request for the memory of its bytes and of its answer.
type conn struct {
	net.Conn
	listener *listener
	// arrival is charged for the request's bytes, and answer for its params and its page.
	arrival, answer memory.Allowance
	arrivalCost     int // what the current request has cost to receive so far
	// requestID is the value of the current response's header, kept here to save an allocation. It is empty until a handler runs.
	requestID [1]string

	handling atomic.Bool // true from the end of a request's header to the end of its answer
	refused  atomic.Bool // a request's header needed more memory than was free
	closing  sync.Once
}

// unchargedBytes is the memory that a request may use with no charge, so that a full budget refuses no probe or
// small request. The limit on connections bounds the sum.
const unchargedBytes = 8 << 10

// Estimates of the memory that parsing takes. A parser keeps copies of the text, and makes a map entry or an
// element for each part: a line, a pair or a member.
const copiesOfText, bytesPerPart = 2, 128

// chargeArrival charges for more bytes of the request that is arriving.
func (c *conn) chargeArrival(cost int) error {
	c.arrivalCost += cost
	if c.arrivalCost <= unchargedBytes {
		return nil
	}
	return c.arrival.Take(cost)
}

func headerCost(received []byte) int {
	return copiesOfText*len(received) + bytesPerPart*bytes.Count(received, []byte("\n"))
}

func (c *conn) releaseMemory() {
	c.arrival.Empty()
	c.answer.Empty()
}

// Read charges for a request's line and headers, which the server reads before any handler can refuse them.
func (c *conn) Read(p []byte) (int, error) {
	if c.refused.Load() {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	if !c.handling.Load() && c.chargeArrival(headerCost(p[:n])) != nil {
		c.refused.Store(true)
		return 0, io.EOF
	}
	return n, err
}

// Write adds a request id to the responses that the server makes by itself, as for a malformed request.
func (c *conn) Write(p []byte) (int, error) {
	if c.requestID[0] != "" || !bytes.HasPrefix(p, []byte("HTTP/1.")) {
		return c.send(p)
	}
	if _, err := c.send(withNewRequestID(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// send gives up on a client that has stopped reading.
func (c *conn) send(p []byte) (int, error) {
	if c.refused.Load() {
		return 0, net.ErrClosed // drops the server's 400 for the header that Read cut short
	}
	if err := c.SetWriteDeadline(time.Now().Add(c.listener.writeTimeout)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Write(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.tcp().SetLinger(0) // or the kernel would keep the unread bytes after the close
	}
	return n, err
}

func (c *conn) tcp() *net.TCPConn { return c.Conn.(*net.TCPConn) }

// CloseWrite lets the server end an answer before it closes on a request that it has not read.
// The server then lingers for up to half a second, so the request's memory is released first.
func (c *conn) CloseWrite() error {
	c.releaseMemory()
	return c.tcp().CloseWrite()
}

// Close implements net.Conn.
func (c *conn) Close() (err error) {
	c.releaseMemory() // at every call, since a handler may outlive the first Close
	c.closing.Do(func() {
		if c.refused.Load() {
			c.sendRefusal()
		}
		err = c.Conn.Close()
		c.listener.connections.Add(-1)
	})
	return err
}

// sendRefusal answers 503, and discards the rest of the request. Closing with unread bytes would reset the
// connection, and the client could lose the answer.
func (c *conn) sendRefusal() {
	const timeout = 500 * time.Millisecond
	c.listener.refusals.count(memoryLimit)
	_ = c.SetDeadline(time.Now().Add(timeout))
	_, _ = c.Conn.Write(rawRefusal())
	_ = c.CloseWrite()
	_, _ = io.CopyN(io.Discard, c.Conn, 2*limit.RequestBytes)
}

type connKey struct{}

// connOf returns the connection of a request, or nil if it did not come through a listener.
func connOf(r *http.Request) *conn {
	c, _ := r.Context().Value(connKey{}).(*conn)
	return c
}

// withConn is the server's ConnContext. It gives handlers the connection and its memory allowance.
func withConn(ctx context.Context, accepted net.Conn) context.Context {
	c := accepted.(*conn)
	return context.WithValue(memory.WithAllowance(ctx, &c.answer), connKey{}, c)
}

// trackState is the server's ConnState. It tells a connection where each request's header and answer end.
func trackState(accepted net.Conn, state http.ConnState) {
	c := accepted.(*conn)
	if state == http.StateIdle {
		c.releaseMemory()
		c.arrivalCost = 0
		c.requestID[0] = ""
	}
	c.handling.Store(state != http.StateNew && state != http.StateIdle)
}
