package http1

import (
	"bytes"
	"io"
	"net"
	"strings"
	"time"
)

// source reads a socket, within a deadline and a limit.
type source struct {
	socket net.Conn
	// deadline is given to the socket only when there is something to read. Most requests arrive whole, and so never need theirs.
	deadline  time.Time
	remaining int // the bytes that may still be read
	start     requestStart
}

// Read implements io.Reader.
func (s *source) Read(p []byte) (int, error) {
	if s.remaining == 0 {
		return 0, io.EOF
	}
	if !s.deadline.IsZero() {
		_ = s.socket.SetReadDeadline(s.deadline) // fails only if the socket is closed, and then so does the read
		s.deadline = time.Time{}
	}
	n, err := s.socket.Read(p[:min(len(p), s.remaining)])
	s.remaining -= n
	s.start = append(s.start, p[:min(n, bufferBytes-len(s.start))]...)
	return n, err
}

// requestStart is a copy of a request's first bytes, at most bufferBytes of them. It shows the headers that http.ReadRequest
// removes: Host, Transfer-Encoding, and the Content-Length of a chunked request.
type requestStart []byte

// mayHave reports whether a well-formed request has a header, or has more headers than were copied.
func (s requestStart) mayHave(header string) bool {
	for line := range bytes.Lines(s) {
		if string(line) == "\r\n" || string(line) == "\n" {
			return false
		}
		name, _, _ := bytes.Cut(line, []byte(":"))
		if len(name) == len(header) && strings.EqualFold(string(name), header) {
			return true
		}
	}
	return true
}
