package http1

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// MaxCopiedBytes is the longest body that is worth copying to save a write. To avoid the copy of a longer body, a handler
// sets Content-Length and writes the body in one piece.
const MaxCopiedBytes = 16 << 10

// response is the http.ResponseWriter. It holds an answer until the handler returns, so the answer always has a Content-Length.
type response struct {
	conn        *conn
	request     *http.Request
	requestBody *body // nil if the request has none
	status      int   // 0 until the handler has given one
	sent        bool
	closes      bool // the connection is closed after this answer
	buffers
}

// buffers is what one response leaves to the next.
type buffers struct {
	header     http.Header
	head, body bytes.Buffer
	date       []byte // the value of the Date header at dateSecond
	dateSecond int64
}

// responses are pooled, so that an idle connection holds none.
var responses = sync.Pool{New: func() any { return &response{buffers: buffers{header: http.Header{}}} }}

func newResponse(c *conn, r *http.Request) *response {
	w := responses.Get().(*response)
	w.conn = c
	w.request = r
	w.closes = r.Close
	return w
}

// release gives up a response that has been finished. Large buffers are dropped, since a client that stalls could be the next to hold them.
func (w *response) release() {
	if w.head.Cap()+w.body.Cap() > 4*MaxCopiedBytes {
		return
	}
	clear(w.header)
	w.head.Reset()
	w.body.Reset()
	*w = response{buffers: w.buffers}
	responses.Put(w)
}

// Header implements http.ResponseWriter.
func (w *response) Header() http.Header { return w.header }

// serverHeaders are those that the server writes, whatever a handler has set.
var serverHeaders = map[string]bool{"Connection": true, "Content-Length": true, "Date": true, "Transfer-Encoding": true}

// WriteHeader implements http.ResponseWriter.
func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	w.status = status
	if w.header.Get("Connection") == "close" || status == http.StatusRequestEntityTooLarge {
		w.closes = true
	}
	version := "HTTP/1.1 "
	if !w.request.ProtoAtLeast(1, 1) {
		version = "HTTP/1.0 "
	}
	line := append(w.head.AvailableBuffer(), version...)
	line = strconv.AppendInt(line, int64(status), 10)
	line = append(line, ' ')
	line = append(line, http.StatusText(status)...)
	w.head.Write(append(line, "\r\n"...))
	_ = w.header.WriteSubset(&w.head, serverHeaders) // a bytes.Buffer does not fail
}

// Write implements http.ResponseWriter.
func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	switch {
	case !w.allowsBody():
		return 0, http.ErrBodyNotAllowed
	case w.sent:
		return 0, http.ErrContentLength
	case len(p) > MaxCopiedBytes && w.body.Len() == 0 && w.header.Get("Content-Length") == strconv.Itoa(len(p)):
		if err := w.send(p); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	return w.body.Write(p)
}

func (w *response) allowsBody() bool {
	return w.status != http.StatusNoContent && w.status != http.StatusNotModified
}

// finish sends the answer, unless Write has done so.
func (w *response) finish() {
	w.WriteHeader(http.StatusOK)
	if !w.sent {
		_ = w.send(w.body.Bytes()) // A failure sets w.closes.
	}
}

// send writes the whole answer to the connection.
func (w *response) send(content []byte) error {
	w.sent = true
	if !w.closes {
		w.requestBody.discard() // before the answer, since some clients read nothing until they have sent everything
		w.closes = !w.requestBody.isRead() || w.conn.server.stopping.Load()
	}
	w.endHead(len(content))
	if w.request.Method == http.MethodHead {
		content = nil
	}
	if len(content) <= MaxCopiedBytes {
		w.head.Write(content)
		content = nil
	}
	_, err := w.conn.socket.Write(w.head.Bytes())
	if err == nil && content != nil {
		_, err = w.conn.socket.Write(content)
	}
	w.closes = w.closes || err != nil
	return err
}

// endHead adds the server's own headers, and the empty line.
func (w *response) endHead(contentLength int) {
	now := time.Now()
	if now.Unix() != w.dateSecond {
		w.dateSecond = now.Unix()
		w.date = now.UTC().AppendFormat(w.date[:0], http.TimeFormat)
	}
	lines := append(w.head.AvailableBuffer(), "Date: "...)
	lines = append(lines, w.date...)
	if w.allowsBody() {
		lines = append(lines, "\r\nContent-Length: "...)
		lines = strconv.AppendInt(lines, int64(contentLength), 10)
	}
	if w.closes {
		lines = append(lines, "\r\nConnection: close"...)
	} else if !w.request.ProtoAtLeast(1, 1) {
		lines = append(lines, "\r\nConnection: keep-alive"...)
	}
	w.head.Write(append(lines, "\r\n\r\n"...))
}
