// Package abi is recod's side of the contract with plugins, which docs/plugin-abi.md sets out: a
// plugin's description, the batch that it is sent, and its reply. Nothing that a plugin says is trusted.
package abi

import (
	"encoding/binary"
	"math"
	"time"
	"unsafe"

	"github.com/recod/recod/value"
)

// Version is the version of the ABI that this package speaks.
const Version = 1

// The sizes of the headers, in bytes.
const (
	batchHeader = 24
	replyHeader = 8
	chunkHeader = 16
)

// role says what a chunk holds.
type role uint16

const (
	idsRole role = iota + 1
	scoresRole
	valueRole
	outputRole
	rowsRole
	errorRole
)

// typeCodes are fixed by the ABI, whatever becomes of value.Type.
var typeCodes = [...]uint16{
	value.TextType: 1, value.NumberType: 2, value.FlagType: 3, value.TimeType: 4, value.ListType: 5, value.VectorType: 6,
}

var le = binary.LittleEndian

func aligned(n int) int { return (n + 7) &^ 7 }

// view returns the start of b as n arrays of bytes, with no copy. Indexing the arrays takes half the time of slicing b.
func view[T ~[4]byte | ~[8]byte](b []byte, n int) []T {
	var one T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b[:n*len(one)]))), n)
}

// word is the bytes of an f64.
type word [8]byte

func (w *word) float() float64 { return math.Float64frombits(le.Uint64(w[:])) }

func (w *word) put(x float64) { le.PutUint64(w[:], math.Float64bits(x)) }

// Now returns the request's time from an encoded batch.
func Now(batch []byte) time.Time { return time.UnixMilli(int64(view[word](batch, 2)[1].float())) }

// Exchange is one call of a plugin, as a runtime sees it. It lets a batch be written straight into a
// guest's memory, and the reply be read from there.
type Exchange interface {
	// Size returns the bytes in the batch.
	Size() int
	// Put writes the batch to a buffer of Size bytes.
	Put(batch []byte)
	// Read decodes the reply, which may be followed by other bytes. Read keeps no reference to the slice.
	Read(reply []byte) error
}

// Call is the Exchange that encodes a request's columns, and decodes the plugin's reply into new columns.
type Call struct {
	Description *Description
	Arena       *value.Arena

	Now    time.Time
	Seed   uint64
	Rows   []int32 // the items, as rows of the columns
	IDs    []string
	Scores []float64
	Values []Value // the inputs, then the options

	Reply Reply

	size    int    // caches Size; 0 until it is called
	entries int    // in the reply's lists that have been read so far
	kept    []bool // whether the reply keeps each item, by position in the batch; nil if it keeps all
}

// Value is one of a plugin's inputs or options, with its data.
type Value struct {
	Name string
	value.Column
	Rows []int32 // the rows of the column to send
}

// Reset empties c, and keeps its memory for the next call.
func (c *Call) Reset() {
	clear(c.Values)
	clear(c.Reply.Outputs)
	*c = Call{Values: c.Values[:0], Reply: Reply{Outputs: c.Reply.Outputs[:0]}}
}
