package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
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

// addMembers adds the members of a JSON object to params. An empty body has none.
func addMembers(params map[string]any, data []byte) error {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return nil
	}
	if !utf8.Valid(data) { // encoding/json would replace the bytes, and so change an id
		return errors.New("the body is not UTF-8")
	}
	if data[0] != '{' {
		return errors.New(`the body must be a JSON object, such as {"name": "value"}`)
	}
	var members map[string]json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&members); err != nil {
		return fmt.Errorf("the body is not valid JSON: %w", err)
	}
	if decoder.InputOffset() < int64(len(data)) {
		return errors.New("the body has extra data after its JSON object")
	}
	return addDecoded(params, members)
}

// addDecoded decodes the members of a JSON object into params.
func addDecoded(params map[string]any, members map[string]json.RawMessage) error {
	if len(members) > limit.BodyMembers {
		return fmt.Errorf("the body has more than the limit of %d members", limit.BodyMembers)
	}
	for name, member := range members {
		ignored := strings.HasPrefix(name, "_")
		if _, ok := params[name]; ok && !ignored {
			return fmt.Errorf("%.100q is in both the query string and the body", name)
		}
		if err := checkShape(member); err != nil {
			if ignored {
				continue
			}
			return fmt.Errorf("param %.100s: %w", name, err)
		}
		var param any
		decoder := json.NewDecoder(bytes.NewReader(member))
		decoder.UseNumber() // an id must keep its digits
		if err := decoder.Decode(&param); err != nil {
			return fmt.Errorf("param %.100s: %w", name, err)
		}
		params[name] = param
	}
	return nil
}

// checkShape refuses an object or a nested list without decoding it. Decoded, nested JSON takes a hundred times its size.
func checkShape(member json.RawMessage) error {
	switch member[0] {
	case '{':
		return errors.New("it cannot be an object")
	case '[':
		var elements []scalar
		if json.Unmarshal(member, &elements) != nil {
			return errors.New("it takes a list of ids, each text or a number")
		}
		if len(elements) > limit.ParamIDs {
			return fmt.Errorf("it has more than the limit of %d ids", limit.ParamIDs)
		}
	}
	return nil
}

// scalar is any JSON value but an array or an object. It keeps nothing, and so takes no memory.
type scalar struct{}

// UnmarshalJSON implements json.Unmarshaler.
func (*scalar) UnmarshalJSON(value []byte) error {
	if value[0] == '[' || value[0] == '{' {
		return errors.New("it is nested")
	}
	return nil
}
