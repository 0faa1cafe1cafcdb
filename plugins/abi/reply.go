package abi

import (
	"errors"
	"fmt"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// Reply is what a plugin returned. Its columns are indexed by the same rows as the call's, and are valid only
// at the rows that are kept.
type Reply struct {
	HasRows bool           // the plugin said which rows to keep
	Rows    []int32        // the rows that are kept, in the plugin's order
	Scores  []float64      // nil if the scores are unchanged
	Outputs []value.Column // in the order of Description.Outputs; a zero Column for an output that was left out
}

// ErrInvalidReply is a reply that breaks the ABI.
var ErrInvalidReply = errors.New("the plugin's reply is invalid")

// ReportedError is a failure that a plugin reports in a valid reply. The plugin can still be used.
type ReportedError struct{ Message string }

func (e *ReportedError) Error() string { return "the plugin reports: " + e.Message }

var errCutShort = errors.New("is cut short")

// chunk is one part of a reply, with its header decoded.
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
	size := int(le.Uint32(b))
	nameLength := int(le.Uint32(b[12:]))
	start := chunkHeader + aligned(nameLength)
	if size%8 != 0 {
		return c, nil, fmt.Errorf("a chunk has the size %d, which is not padded to a multiple of 8", size)
	}
	if size < start || size > len(b) {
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
		return fmt.Errorf("%w: %w", ErrInvalidReply, err)
	}
	return err
}

func (c *Call) read(reply []byte) error {
	body, err := bodyOf(reply)
	if err != nil {
		return err
	}
	c.Reply = Reply{Rows: c.Rows, Outputs: append(c.Reply.Outputs[:0], make([]value.Column, len(c.Description.Outputs))...)}
	c.kept = nil
	c.entries = 0
	// The chunk of rows is read first, wherever it is, since the values of a dropped row are not checked.
	for _, read := range [...]func(*Call, chunk) error{(*Call).readErrorOrRows, (*Call).readColumn} {
		for rest := body; len(rest) > 0; {
			var next chunk
			next, rest, err = cut(rest)
			if err == nil {
				err = read(c, next)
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

// keeps reports whether the reply keeps the item at position i of the batch.
func (c *Call) keeps(i int) bool { return c.kept == nil || c.kept[i] }

// readErrorOrRows reads a chunk that holds an error or the rows to keep. It ignores other chunks.
func (c *Call) readErrorOrRows(k chunk) error {
	const maxMessageBytes = 1000
	switch {
	case k.role == errorRole:
		return &ReportedError{strings.ToValidUTF8(string(k.name[:min(len(k.name), maxMessageBytes)]), "")}
	case k.role != rowsRole:
		return nil
	case c.Reply.HasRows:
		return errors.New("it gives the rows twice")
	case len(k.payload) < 4*k.count:
		return fmt.Errorf("the chunk of rows %w", errCutShort)
	}
	c.kept = c.Arena.Flags(len(c.Rows))
	rows := c.Arena.Ints(len(c.Rows))[:0]
	for i := range k.count {
		switch at := int(le.Uint32(k.payload[4*i:])); {
		case at >= len(c.Rows):
			return fmt.Errorf("it keeps row %d, but the batch has rows 0 to %d", at, len(c.Rows)-1)
		case c.kept[at]:
			return fmt.Errorf("it keeps row %d twice", at)
		default:
			c.kept[at] = true
			rows = append(rows, c.Rows[at])
		}
	}
	c.Reply.HasRows = true
	c.Reply.Rows = rows
	return nil
}

// readColumn reads a chunk that holds the scores or an output.
func (c *Call) readColumn(k chunk) (err error) {
	switch k.role {
	case rowsRole:
		return nil
	case scoresRole:
		if c.Reply.Scores != nil {
			return errors.New("it gives the scores twice")
		}
		scores, err := c.column(k, value.NumberType)
		if err != nil {
			return fmt.Errorf("the column of scores %w", err)
		}
		c.Reply.Scores = scores.Nums
		return nil
	case outputRole:
		i := Find(c.Description.Outputs, string(k.name))
		if i < 0 {
			return fmt.Errorf("it gives the output %.100q, which is not in its description", k.name)
		}
		if c.Reply.Outputs[i].Type != value.AnyType {
			return fmt.Errorf("it gives the output %q twice", k.name)
		}
		c.Reply.Outputs[i], err = c.column(k, c.Description.Outputs[i].Type)
		if err != nil {
			return fmt.Errorf("the output %q %w", k.name, err)
		}
		return nil
	}
	return fmt.Errorf("it has a chunk with the unexpected role %d", k.role)
}
