package recod

import (
	"encoding/binary"
	"unsafe"
)

// The sizes of the headers.
const (
	batchHeader = 24
	replyHeader = 8
	chunkHeader = 16
)

// chunk is the header of a chunk, as it is laid out in memory.
type chunk struct {
	size, count uint32
	role, typ   uint16
	nameLength  uint32
}

// The roles, which say what a chunk holds.
const (
	idsRole = iota + 1
	scoresRole
	valueRole
	outputRole
	rowsRole
	errorRole
)

// The types of a chunk's values.
const (
	textType = iota + 1
	numberType
	flagType
	timeType
	listType
	vectorType
)

var typeNames = [...]string{textType: "text", "number", "flag", "time", "list", "vector"}

var le = binary.LittleEndian

func aligned(n int) int { return (n + 7) &^ 7 }

// view returns the first n values in aligned bytes, without a copy. Like bytesOf, it needs a
// little-endian machine.
func view[T any](b []byte, n int) []T {
	var one T
	b = b[:n*int(unsafe.Sizeof(one))]
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

func bytesOf(numbers []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 8*len(numbers))
}

// alignedBytes returns n bytes that can be viewed as numbers.
func alignedBytes(n int) []byte { return bytesOf(make([]float64, aligned(n)/8))[:n] }
