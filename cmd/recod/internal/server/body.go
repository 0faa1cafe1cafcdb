package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/recod/recod/internal/memory"
)

// readBody returns a request's body, and charges the request's memory allowance for parsing it.
func readBody(w http.ResponseWriter, r *http.Request, maxBytes int64) ([]byte, error) {
	data, err := receive(http.MaxBytesReader(w, r.Body, maxBytes), connOf(r))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errSlowBody
	}
	if err != nil {
		return nil, fmt.Errorf("the body is unreadable, or larger than the limit of %d MiB: %w", maxBytes>>20, err)
	}
	return data, chargeParsing(r, data)
}

var errSlowBody = fmt.Errorf("the body had not all arrived after %v", readTimeout)

// receive reads a body, and charges the connection for the bytes as they arrive. c may be nil.
func receive(body io.Reader, c *conn) ([]byte, error) {
	if c == nil {
		return io.ReadAll(body)
	}
	data, err := io.ReadAll(chargedReader{body, c})
	if !memory.IsRefusal(err) {
		return data, err
	}
	c.releaseMemory()
	// The rest of the body is discarded, since a client that is still sending would not see the refusal.
	if _, err := io.Copy(io.Discard, body); err != nil {
		return nil, err
	}
	return nil, err
}

// chargedReader charges a connection for the bytes that are read.
type chargedReader struct {
	io.Reader
	conn *conn
}

func (r chargedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if refusal := r.conn.chargeArrival(copiesOfText * n); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// chargeParsing charges the request's memory allowance for the params that a query string or a body will become.
func chargeParsing[Text string | []byte](r *http.Request, text Text) error {
	cost := copiesOfText * len(text)
	for i := range len(text) {
		if text[i] == ',' || text[i] == '&' {
			cost += bytesPerPart
		}
	}
	if cost <= unchargedBytes {
		return nil
	}
	return memory.AllowanceOf(r.Context()).Take(cost)
}
