package http1

import (
	"errors"
	"io"
	"net/http"
)

// maxDiscardedBytes is the most of an unread body that is discarded in order to keep its connection.
const maxDiscardedBytes = 256 << 10

// body is a request's body, as its handler sees it.
type body struct {
	decoded io.Reader // what http.ReadRequest made
	ctx     *requestContext
	unread  int64 // negative if the body is chunked
	err     error // what ended the reading. It is io.EOF if the whole body was read.
	// isHeldBack means that the client sends the body only when it is asked to, with 100 Continue.
	isHeldBack, wasAskedFor bool
}

func newBody(r *http.Request, ctx *requestContext) *body {
	return &body{decoded: r.Body, ctx: ctx, unread: r.ContentLength, isHeldBack: expectation(r) != "" && r.ProtoAtLeast(1, 1)}
}

// Read implements io.Reader.
func (b *body) Read(p []byte) (n int, _ error) {
	if b.isHeldBack && !b.wasAskedFor {
		b.wasAskedFor = true
		_, b.err = io.WriteString(b.ctx.conn.socket, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.decoded.Read(p)
	b.unread -= int64(n)
	if b.isRead() {
		b.ctx.bodyEnded()
	}
	return n, b.err
}

// Close does nothing, since the server deals with what a handler has left unread.
func (b *body) Close() error { return nil }

// isRead reports whether the connection has been read to the end of the body. A nil body is one that a request does not have.
func (b *body) isRead() bool { return b == nil || errors.Is(b.err, io.EOF) }

// discard reads the rest of the body, unless that is long or the client may never send it.
func (b *body) discard() {
	if !b.isRead() && !b.isHeldBack && b.unread < maxDiscardedBytes {
		_, _ = io.CopyN(io.Discard, b, maxDiscardedBytes+1) // b.err has the outcome
	}
}
