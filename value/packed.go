package value

import (
	"math"
	"unsafe"
)

// Packed is a Value in a third of the space, as a Cell stores it. Size matters because reading hundreds of cached
// records is limited by the speed of memory.
type Packed struct {
	pointer unsafe.Pointer // a text's bytes, a List or a Value; for a number, nil or blankMark
	word    uint64         // a number's bits, a text's length, listMark or valueMark
}

// These values of Packed.word say that the pointer is not a text. No text is this long.
const (
	listMark  = math.MaxUint64 - iota // pointer is a *List
	valueMark                         // pointer is a *Value, for nil and vectors
)

// blankMark is the pointer of a Blank value.
var blankMark = unsafe.Pointer(new(byte))

func (a *Arena) pack(v Value) Packed {
	switch list, isList := v.Ref.(*List); {
	case v.Blank:
		return Packed{blankMark, math.Float64bits(v.Num)}
	case v.Nil || v.Ref != nil && !isList:
		boxed := &a.values.take(a, 1)[0]
		*boxed = v
		return Packed{unsafe.Pointer(boxed), valueMark}
	case isList:
		return Packed{unsafe.Pointer(list), listMark}
	case v.Text != "":
		return Packed{unsafe.Pointer(unsafe.StringData(v.Text)), uint64(len(v.Text))}
	}
	return Packed{word: math.Float64bits(v.Num)}
}

// Unpack returns the Value that p holds.
func (p Packed) Unpack() Value {
	switch {
	case p.pointer == nil:
		return Value{Num: p.num()}
	case p.pointer == blankMark:
		return Value{Num: p.num(), Blank: true}
	case p.word == listMark:
		return Value{Ref: (*List)(p.pointer)}
	case p.word == valueMark:
		return *(*Value)(p.pointer)
	}
	return Value{Text: p.text()}
}

// num returns the number, flag or time that p holds, more quickly than Unpack. The value must not be nil.
func (p Packed) num() float64 { return math.Float64frombits(p.word) }

// text returns the text that p holds, or "" if the value is nil.
func (p Packed) text() string {
	if p.pointer == nil || p.word >= valueMark {
		return ""
	}
	return unsafe.String((*byte)(p.pointer), p.word)
}
