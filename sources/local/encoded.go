package local

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// A value in freecache starts with its timestamp. One of these follows:
//
//   - nothing, for an absent cell;
//   - the cell in the native format;
//   - for a list whose ids have numbers: numberedMark, the serial of their numbering, the scores, and then the numbers.
//
// A saved cache has only the first two, because numbers mean nothing to another process.
const (
	headerBytes  = 8
	numberedMark = 0 // No version of the native format starts with this byte.

	serialBytes, scoreBytes, numberBytes = 4, 8, 4
)

// spaceBytes is the size of the number that starts a key and identifies the key's space.
const spaceBytes = 8

// appendKey appends the key as freecache holds it: the space's tag, and then the key.
func appendKey(b []byte, s *Space, key string) []byte {
	return append(binary.LittleEndian.AppendUint64(b, s.tag), key...)
}

// encode appends the value that freecache is to hold for a cell.
func (s *Space) encode(data []byte, cell *value.Cell, since int64) []byte {
	if s.holdsList(cell) && !s.Schema.HasCounters() { // A counter has a stamp too.
		if list, serial := s.cache.numberings.number(cell.List(), s.expiry(since, true)); list != nil {
			return appendNumbered(data, list, serial, since)
		}
	}
	return appendEntry(data, s, cell, since)
}

// portable returns a value as a saved cache has it, or nil if the value cannot be decoded.
func (s *Space) portable(a *value.Arena, data []byte) []byte {
	if !isNumbered(data) {
		return data
	}
	cell := s.decode(a, data)
	if cell == nil {
		return nil
	}
	return appendEntry(nil, s, cell, sinceOf(data))
}

// appendEntry appends a timestamp, and then the cell in the native format unless the cell is absent.
func appendEntry(data []byte, s *Space, cell *value.Cell, since int64) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(since))
	if cell.State == value.Found {
		data = native.Append(data, s.Schema, cell)
	}
	return data
}

// appendNumbered appends a timestamp, and then a list as the numbers of a numbering.
func appendNumbered(data []byte, list *value.List, serial uint32, since int64) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(since))
	data = binary.LittleEndian.AppendUint32(append(data, numberedMark), serial)
	for _, e := range list.Entries() {
		data = binary.NativeEndian.AppendUint64(data, math.Float64bits(e.Score))
	}
	return append(data, bytesOf(list.Numbers())...)
}

func isNumbered(data []byte) bool {
	return len(data) > headerBytes && data[headerBytes] == numberedMark
}

// decode returns the cell in a value, which it copies. It returns nil if the value cannot be decoded.
func (s *Space) decode(a *value.Arena, data []byte) *value.Cell {
	switch {
	case len(data) == headerBytes:
		return s.Schema.Absent
	case isNumbered(data):
		return s.decodeNumbered(a, data[headerBytes+1:])
	}
	cell, _ := native.DecodeOwn(a, s.Schema, a.Text(data[headerBytes:]))
	return cell
}

func (s *Space) decodeNumbered(a *value.Arena, data []byte) *value.Cell {
	numbering := s.cache.numberings.withSerial(binary.LittleEndian.Uint32(data))
	if numbering == nil {
		return nil
	}
	data = data[serialBytes:]
	count := len(data) / (scoreBytes + numberBytes)
	scores := a.Nums(count)
	numbers := a.Ints(count)
	copy(bytesOf(scores), data)
	copy(bytesOf(numbers), data[count*scoreBytes:])
	list := a.NumberedList(numbering, numbers, scores)
	if list == nil {
		return nil
	}
	return a.NewCell(value.Value{Ref: list})
}

// bytesOf returns the memory of some numbers. Their byte order does not matter, since they never leave the process.
func bytesOf[T int32 | float64](numbers []T) []byte {
	var number T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(number)))
}

func sinceOf(data []byte) int64 { return int64(binary.LittleEndian.Uint64(data)) }

func shiftSince(data []byte, by int64) { binary.LittleEndian.PutUint64(data, uint64(sinceOf(data)+by)) }
