// Package value defines the data that flows through a request: typed values, lists of scored ids,
// columns of either, and the arena that a request takes them from.
package value

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// Type is the type of a param, a source, a field or an expression.
type Type uint8

// The types. AnyType is that of an expression whose type is known only when it runs.
const (
	AnyType Type = iota
	TextType
	NumberType
	FlagType
	TimeType
	ListType
	VectorType
	RecordType
)

var typeNames = [...]string{"any", "text", "number", "flag", "time", "list", "vector", "record"}

// String returns the name that rule files use.
func (t Type) String() string { return typeNames[t] }

// Value is one value, whose Type is known from its context. A text is in Text. Numbers, flags (0 or 1) and times (Unix
// milliseconds) are in Num. Ref holds a list as a *List, and a vector as a []float64.
type Value struct {
	Num  float64
	Text string
	Ref  any
	Nil  bool // there is no value
	// Blank marks a number, flag or time field that has neither data nor a declared default. Num is then the type's
	// zero. A score uses that zero, but a condition treats the value as unknown.
	Blank bool
}

// Zero returns the value of a field that has neither data nor a declared default.
func Zero(t Type) Value {
	switch t {
	case TimeType:
		return OfTime(time.Time{})
	case ListType:
		return Value{Ref: Empty}
	case VectorType:
		return Value{Ref: []float64{}}
	}
	return Value{}
}

// Missing returns the value of an absent param or source: false, an empty list, or else nil.
func Missing(t Type) Value {
	v := Zero(t)
	v.Nil = t != FlagType && t != ListType && t != VectorType
	return v
}

// OfFlag returns the Value of a flag.
func OfFlag(b bool) Value { return Value{Num: Bit(b)} }

// OfTime returns the Value of a time, to the millisecond.
func OfTime(t time.Time) Value { return Value{Num: float64(t.UnixMilli())} }

// Bit returns 1 for true and 0 for false.
func Bit(b bool) float64 {
	var bit int32 // an integer, unlike a float, is set with no branch to mispredict
	if b {
		bit = 1
	}
	return float64(bit)
}

// Finite reports whether x is neither infinite nor NaN.
func Finite(x float64) bool {
	return x*0 == 0 // an infinity or NaN times 0 is NaN
}

// AllFinite reports whether no number is infinite or NaN.
func AllFinite(numbers []float64) bool {
	for _, x := range numbers {
		if !Finite(x) {
			return false
		}
	}
	return true
}

// List returns the list that v holds.
func (v Value) List() *List { return v.Ref.(*List) }

// Go returns v as a string, float64, bool, time.Time, []string, []float64 or nil.
// The result may share memory with v.
func (v Value) Go(t Type) any {
	if v.Nil {
		return nil
	}
	switch t {
	case TextType:
		return v.Text
	case NumberType:
		return v.Num
	case FlagType:
		return v.Num != 0
	case TimeType:
		return time.UnixMilli(int64(v.Num)).UTC()
	case ListType:
		return v.List().IDs()
	}
	return v.Ref
}

// AppendNumber formats x as it is written in keys and labels: with no exponent, and with no point in a whole number.
func AppendNumber(b []byte, x float64) []byte {
	return strconv.AppendFloat(b, x+0, 'f', -1, 64) // adding 0 turns -0 into 0
}

// TrimZeros turns the JSON number 7.0 into 7, so that both give the same id. It changes no other number.
func TrimZeros(number string) string {
	if whole, fraction, _ := strings.Cut(number, "."); strings.Trim(fraction, "0") == "" {
		return whole
	}
	return number
}

// ParseFlag reads true, yes, on, y, t and 1, or their opposites, in any letter case.
func ParseFlag(text string) (flag, ok bool) {
	text = strings.ToLower(text)
	if slices.Contains([]string{"true", "1", "yes", "on", "y", "t"}, text) {
		return true, true
	}
	return false, slices.Contains([]string{"false", "0", "no", "off", "n", "f"}, text)
}

// ParseNumber reads a finite decimal number.
func ParseNumber(text string) (float64, bool) {
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil && Finite(x) && !strings.Contains(text, "x") && !strings.Contains(text, "X")
}

// Footprint estimates the bytes of heap that v refers to.
func (v Value) Footprint() int {
	size := len(v.Text)
	switch ref := v.Ref.(type) {
	case []float64:
		size += 8 * len(ref)
	case *Stamp:
		const boxedStampBytes = 48 + 32
		size += boxedStampBytes + 16*cap(ref.Receipts)
	case *List:
		const entryBytes = 32 + 9 // an Entry, and the length and score beside its id in the stored bytes
		size += int(unsafe.Sizeof(*ref)) + 4*len(ref.slots) + entryBytes*cap(ref.entries)
		if ref.numbered != nil {
			size += int(unsafe.Sizeof(*ref.numbered)) + 4*ref.Len()
		}
		for _, e := range ref.Entries() {
			size += len(e.ID)
		}
	}
	return size
}
