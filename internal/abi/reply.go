package abi

import (
	"errors"
	"fmt"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/value"
)

// Reply is what a plugin returned, by the rows of the call's columns. Its columns are meaningful at
// the rows that are kept.
type Reply struct {
	HasRows bool           // the plugin said which rows to keep
	Rows    []int32        // those that are kept, in the order that it gave
	Scores  []float64      // nil if they are unchanged
	Outputs []value.Column // by Description.Outputs; a zero Column for one that was left out
}

// ReportedError is a failure that a plugin reports itself, and so survives.
type ReportedError struct{ Message string }

func (e *ReportedError) Error() string { return "the plugin reports: " + e.Message }

var errCutShort = errors.New("is cut short")

type chunk struct {
	role     role
	typeCode uint16
	count    int
	name     []byte
	payload  []byte
}

// cut returns the chunk at the start of b, and the rest of b.
func cut(b []byte) (c chunk, rest []byte, err error) {
	if len(b) < chunkHeader {
		return c, nil, fmt.Errorf("a chunk %w", errCutShort)
	}
	size, nameLength := int(le.Uint32(b)), int(le.Uint32(b[12:]))
	start := chunkHeader + aligned(nameLength)
	if size%8 != 0 || size < start || size > len(b) {
		return c, nil, fmt.Errorf("a chunk has the impossible size %d", size)
	}
	return chunk{
		role: role(le.Uint16(b[8:])), typeCode: le.Uint16(b[10:]), count: int(le.Uint32(b[4:])),
		name: b[chunkHeader : chunkHeader+nameLength], payload: b[start:size],
	}, b[size:], nil
}

// Read checks a reply, and sets c.Reply from it.
func (c *Call) Read(reply []byte) error {
	err := c.read(reply)
	if _, reported := errors.AsType[*ReportedError](err); err != nil && !reported {
		return fmt.Errorf("the plugin's reply is invalid: %w", err)
	}
	return err
}

func (c *Call) read(reply []byte) error {
	body, err := bodyOf(reply)
	if err != nil {
		return err
	}
	c.Reply = Reply{Rows: c.Rows, Outputs: append(c.Reply.Outputs[:0], make([]value.Column, len(c.Description.Outputs))...)}
	r := reader{Call: c}
	// The rows come first, wherever they stand: the values of a row that is dropped do not matter.
	for _, read := range [...]func(*reader, chunk) error{(*reader).readVerdict, (*reader).readColumn} {
		for rest := body; len(rest) > 0; {
			var next chunk
			if next, rest, err = cut(rest); err == nil {
				err = read(&r, next)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func bodyOf(reply []byte) ([]byte, error) {
	if len(reply) < replyHeader {
		return nil, fmt.Errorf("it %w", errCutShort)
	}
	switch size, version := int(le.Uint32(reply)), le.Uint32(reply[4:]); {
	case version != Version:
		return nil, fmt.Errorf("it is of version %d, and the batch was of version %d", version, Version)
	case size > limit.PluginMessageBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit.PluginMessageBytes>>20)
	case size < replyHeader || size > len(reply):
		return nil, fmt.Errorf("it has the impossible size %d", size)
	default:
		return reply[replyHeader:size], nil
	}
}

// reader reads one reply.
type reader struct {
	*Call
	kept []bool // by position in the batch; nil if all are
}

func (r *reader) keeps(i int) bool { return r.kept == nil || r.kept[i] }

// readVerdict reads an error, or the rows to keep.
func (r *reader) readVerdict(c chunk) error {
	const longestMessage = 1000
	switch {
	case c.role == errorRole:
		return &ReportedError{strings.ToValidUTF8(string(c.name[:min(len(c.name), longestMessage)]), "")}
	case c.role != rowsRole:
		return nil
	case r.Reply.HasRows:
		return errors.New("it gives the rows twice")
	case len(c.payload) < 4*c.count:
		return fmt.Errorf("the chunk of rows %w", errCutShort)
	}
	r.kept = r.Arena.Flags(len(r.Rows))
	rows := r.Arena.Ints(len(r.Rows))[:0]
	for i := range c.count {
		switch at := int(le.Uint32(c.payload[4*i:])); {
		case at >= len(r.Rows):
			return fmt.Errorf("it keeps row %d, but the batch has rows 0 to %d", at, len(r.Rows)-1)
		case r.kept[at]:
			return fmt.Errorf("it keeps row %d twice", at)
		default:
			r.kept[at], rows = true, append(rows, r.Rows[at])
		}
	}
	r.Reply.HasRows, r.Reply.Rows = true, rows
	return nil
}

// readColumn reads the scores, or an output.
func (r *reader) readColumn(c chunk) (err error) {
	switch c.role {
	case rowsRole:
		return nil
	case scoresRole:
		if r.Reply.Scores != nil {
			return errors.New("it gives the scores twice")
		}
		scores, err := r.column(c, value.NumberType)
		if r.Reply.Scores = scores.Nums; err != nil {
			return fmt.Errorf("the column of scores %w", err)
		}
		return nil
	case outputRole:
		i := Find(r.Description.Outputs, string(c.name))
		if i < 0 {
			return fmt.Errorf("it gives the output %.100q, which is not in its description", c.name)
		} else if r.Reply.Outputs[i].Type != value.AnyType {
			return fmt.Errorf("it gives the output %q twice", c.name)
		}
		if r.Reply.Outputs[i], err = r.column(c, r.Description.Outputs[i].Type); err != nil {
			return fmt.Errorf("the output %q %w", c.name, err)
		}
		return nil
	}
	return fmt.Errorf("it has a chunk with the role %d", c.role)
}
