package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

// client is one keep-alive connection. It allocates nothing, where net/http's would cost more than the
// baseline does, and add its own collections to the latencies.
type client struct {
	net.Conn
	reader        *bufio.Reader
	request, body []byte
}

func (s *server) connect() *client {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.public)
	s.check(err)
	return &client{Conn: conn, reader: bufio.NewReaderSize(conn, 16<<10)}
}

// get asks for a page, which must have items and not be degraded.
func (c *client) get(ask paths, n int) error {
	c.request = append(ask(append(c.request[:0], "GET "...), n), " HTTP/1.1\r\nHost: localhost\r\n\r\n"...)
	ok, err := c.roundTrip()
	if err == nil && (!ok || !bytes.Contains(c.body, []byte(`"id":`)) || bytes.Contains(c.body, []byte(`"degraded":`))) {
		err = fmt.Errorf("%.100s is refused, empty or degraded: %s", ask(nil, n), c.body[max(0, len(c.body)-400):])
	}
	return err
}

// post sends an event as JSON, which must be accepted.
func (c *client) post(path string, body []byte) error {
	c.request = append(append(c.request[:0], "POST "...), path...)
	c.request = append(c.request, " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: "...)
	c.request = strconv.AppendInt(c.request, int64(len(body)), 10)
	c.request = append(append(c.request, "\r\n\r\n"...), body...)
	ok, err := c.roundTrip()
	if err == nil && !ok {
		err = fmt.Errorf("%s is refused: %s", path, c.body)
	}
	return err
}

// roundTrip sends the request, reads the answer's body, and reports whether the answer is a success.
func (c *client) roundTrip() (ok bool, err error) {
	if err := c.SetDeadline(time.Now().Add(30 * time.Second)); err != nil {
		return false, err
	}
	if _, err := c.Write(c.request); err != nil {
		return false, err
	}
	line, err := c.line()
	ok, c.body = bytes.HasPrefix(line, []byte("HTTP/1.1 2")), c.body[:0]
	length := -1
	if bytes.HasPrefix(line, []byte("HTTP/1.1 204 ")) {
		length = 0
	}
	for err == nil && len(line) > 0 {
		if digits, is := bytes.CutPrefix(line, []byte("Content-Length: ")); is {
			length, err = strconv.Atoi(string(digits))
			if err != nil {
				break
			}
		}
		line, err = c.line()
	}
	switch {
	case err != nil:
		return false, err
	case length < 0:
		return ok, c.readChunks()
	}
	return ok, c.readBody(length)
}

func (c *client) readChunks() error {
	for {
		line, err := c.line()
		if err != nil {
			return err
		}
		length, err := strconv.ParseUint(string(line), 16, 24)
		if err != nil {
			return err
		}
		if err := c.readBody(int(length)); err != nil {
			return err
		}
		if _, err := c.line(); err != nil || length == 0 {
			return err
		}
	}
}

func (c *client) readBody(length int) error {
	had := len(c.body)
	c.body = slices.Grow(c.body, length)[:had+length]
	_, err := io.ReadFull(c.reader, c.body[had:])
	return err
}

func (c *client) line() ([]byte, error) {
	line, err := c.reader.ReadSlice('\n')
	return bytes.TrimRight(line, "\r\n"), err
}
