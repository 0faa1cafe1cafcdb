package http1

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	bufferBytes = 4 << 10
	// lingerTime is how long a client that may still be sending has to read its answer. Closing a socket that has unread
	// bytes resets the connection, and the client could lose the answer.
	lingerTime = 500 * time.Millisecond
)

// conn reads one connection's requests, and answers them in order.
type conn struct {
	server     *Server
	socket     net.Conn
	remoteAddr string
	values     context.Context // what ConnContext returned
	source     source
	in         *bufio.Reader // reads from source
	afterPost  bool          // the last request was a POST
	claimed    atomic.Bool   // a request is being answered, or Shutdown is closing the connection
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, remoteAddr: socket.RemoteAddr().String(), values: s.ConnContext(context.Background(), socket)}
	c.source.socket = socket
	c.in = readers.Get().(*bufio.Reader)
	c.in.Reset(&c.source)
	return c
}

// readers are pooled, since a proxy may open a connection for each request.
var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferBytes) }}

func (c *conn) close() {
	_ = c.socket.Close()
	c.in.Reset(nil)
	readers.Put(c.in)
}

// claim takes an idle connection, either to answer a request or to close it. It reports false if the connection is not idle.
func (c *conn) claim() bool { return c.claimed.CompareAndSwap(false, true) }

func (c *conn) serve() {
	defer c.close()
	defer c.logPanic()
	for c.serveRequest() {
		c.server.ConnState(c.socket, http.StateIdle)
		c.claimed.Store(false)
		if c.server.stopping.Load() || !c.awaitRequest() {
			return
		}
	}
}

// logPanic ends a handler's panic. It must be deferred.
func (c *conn) logPanic() {
	cause := recover()
	if cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it in this way too.
		c.server.Logger.Error("a request panicked", "panic", cause, "stack", string(debug.Stack()))
	}
}

// awaitRequest reports whether another request begins within the idle timeout.
func (c *conn) awaitRequest() bool {
	c.source.deadline = time.Now().Add(c.server.IdleTimeout)
	// Some clients send a line break after the body of a POST. That does not begin a request.
	const maxStrayBytes = 4
	start, err := c.in.Peek(maxStrayBytes)
	if c.afterPost {
		stray := len(start) - len(bytes.TrimLeft(start, "\r\n"))
		_, _ = c.in.Discard(stray) // cannot fail, since the bytes are in the buffer
	}
	return err == nil
}

// serveRequest reads and answers one request. It reports whether the connection can take another.
func (c *conn) serveRequest() (keepAlive bool) {
	began := time.Now()
	c.source.deadline = began.Add(c.server.ReadTimeout)
	c.source.remaining = c.server.MaxHeaderBytes + bufferBytes // The buffer reads ahead, past the header's end.
	buffered, _ := c.in.Peek(c.in.Buffered())                  // cannot fail
	c.source.start = append(c.source.start[:0], buffered...)
	r, err := http.ReadRequest(c.in)
	isTooLarge := c.source.remaining == 0
	c.source.remaining = math.MaxInt
	if !c.claim() {
		return false
	}
	c.server.ConnState(c.socket, http.StateActive)

	switch {
	case err == nil:
		if status, cause := check(r, c.source.start); status != 0 {
			c.refuse(status, cause)
			return false
		}
		r.Close = r.Close || hasAmbiguousEnd(r, c.source.start)
		return c.answer(r, began)
	case isTooLarge:
		c.refuse(http.StatusRequestHeaderFieldsTooLarge, "")
		c.linger()
	case !isDisconnection(err):
		c.refuse(statusOfMalformed(err), "")
	}
	return false
}

func isDisconnection(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || errors.Is(err, io.EOF)
}

// answer runs the handler, and sends its response. It reports whether the connection can take another request.
func (c *conn) answer(r *http.Request, began time.Time) (keepAlive bool) {
	c.afterPost = r.Method == http.MethodPost
	ctx := &requestContext{Context: c.values, conn: c, began: began}
	*r = *r.WithContext(ctx) // Copying back keeps the new request off the heap.
	r.RemoteAddr = c.remoteAddr

	w := newResponse(c, r)
	if r.Body != http.NoBody {
		ctx.bodyRemains = true
		w.requestBody = newBody(r, ctx)
		r.Body = w.requestBody
	}
	c.handle(ctx, w, r)
	w.finish()
	keepAlive = !w.closes
	isRead := w.requestBody.isRead()
	w.release()
	if !isRead {
		c.linger()
	}
	return keepAlive
}

// handle runs the handler, and then ends the request's context.
func (c *conn) handle(ctx *requestContext, w *response, r *http.Request) {
	defer ctx.end()
	if r.Method == http.MethodOptions && r.RequestURI == "*" {
		return // Such a request only asks whether the server is there.
	}
	c.server.Handler.ServeHTTP(w, r)
}

// refuse answers a request that no handler can be given. The cause may be empty.
func (c *conn) refuse(status int, cause string) {
	text := fmt.Sprint(status, " ", http.StatusText(status))
	if cause != "" {
		text += ": " + cause
	}
	_, _ = fmt.Fprintf(c.socket, "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n%s", text, text)
}

// linger ends the answer, and waits for the client to close the connection, for at most lingerTime.
func (c *conn) linger() {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite()
	}
	deadline := time.Now().Add(lingerTime)
	_ = c.socket.SetReadDeadline(deadline)
	if _, err := io.CopyN(io.Discard, c.socket, maxDiscardedBytes); err == nil {
		time.Sleep(time.Until(deadline)) // A client that goes on sending is not worth reading.
	}
}
