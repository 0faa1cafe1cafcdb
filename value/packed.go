package value

import (
	"math"
	"unsafe"
)

// Packed is a Value in a third of the space, as a cell keeps it. Reading hundreds of cached records
// costs what it does to bring their bytes from memory.
type Packed struct {
	pointer unsafe.Pointer // for a number, nil or blankMark
	word    uint64         // a number's bits, a text's length, or one of the marks
}

// The marks say what else pointer points to.
const (
	listMark  = math.MaxUint64 - iota // a List
	wholeMark                         // a Value
)

// blankMark is the pointer of a Blank value.
var blankMark = unsafe.Pointer(new(byte))

func (a *Arena) pack(v Value) Packed {
	switch list, isList := v.Ref.(*List); {
	case v.Blank:
		return Packed{blankMark, math.Float64bits(v.Num)}
	case v.Nil || v.Ref != nil && !isList:
		whole := &a.values.take(a, 1)[0]
		*whole = v
		return Packed{unsafe.Pointer(whole), wholeMark}
	case isList:
		return Packed{unsafe.Pointer(list), listMark}
	case v.Text != "":
		return Packed{unsafe.Pointer(unsafe.StringData(v.Text)), uint64(len(v.Text))}
	}
	return Packed{word: math.Float64bits(v.Num)}
}

// Unpack returns the value.
func (p Packed) Unpack() Value {
	switch {
	case p.pointer == nil:
		return Value{Num: p.num()}
	case p.pointer == blankMark:
		return Value{Num: p.num(), Blank: true}
	case p.word == listMark:
		return Value{Ref: (*List)(p.pointer)}
	case p.word == wholeMark:
		return *(*Value)(p.pointer)
	}
	return Value{Text: p.text()}
}

// num is Unpack().Num for a number, flag or time that is not nil.
func (p Packed) num() float64 { return math.Float64frombits(p.word) }

func (p Packed) text() string {
	if p.pointer == nil || p.word >= wholeMark {
		return ""
	}
	return unsafe.String((*byte)(p.pointer), p.word)
}
