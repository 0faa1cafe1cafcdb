package fuel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errDamaged = errors.New("the WebAssembly in it is damaged or cut short")

// reader reads the binary format. After an error it has nothing left, and gives zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) fail(err error) {
	r.rest = nil
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) unsupported(what string) {
	r.fail(fmt.Errorf("it has %s, which is not in WebAssembly 2.0; build it without threads, exceptions, tail calls and garbage collection", what))
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errDamaged)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint() int {
	x, n := binary.Uvarint(r.rest)
	if n <= 0 || n > binary.MaxVarintLen32 || x > math.MaxUint32 {
		r.fail(errDamaged)
		return 0
	}
	r.take(n)
	return int(x)
}

// index reads an index that must be below count. A larger index would reach what the rewriting adds.
func (r *reader) index(count int) int {
	i := r.uint()
	if i >= count {
		r.fail(errDamaged)
	}
	return i
}

// atMost reads a count, and fails if it is above most. things names what is counted, for the error.
func (r *reader) atMost(most int, things string) int {
	n := r.uint()
	r.bound(n, most, things)
	return n
}

func (r *reader) bound(n, most int, things string) {
	if n > most {
		r.fail(fmt.Errorf("it has more than the limit of %d %s", most, things))
	}
}

// skipInt skips a signed number.
func (r *reader) skipInt() {
	for more := true; more; {
		more = r.byte() >= 0x80
	}
}

// sized reads bytes that follow their length.
func (r *reader) sized() []byte { return r.take(r.uint()) }

// valueTypes reads n types.
func (r *reader) valueTypes(n int) []byte {
	types := r.take(n)
	for _, t := range types {
		if (t < v128 || t > i32) && t != funcref && t != externref {
			r.unsupported(fmt.Sprintf("the type %#x", t))
		}
	}
	return types
}

// each calls read for each element of a vector.
func (r *reader) each(read func()) {
	for n := r.atMost(maxEntries, "entries in one list"); n > 0 && r.err == nil; n-- {
		read()
	}
}

// copyOf returns the bytes that read consumes.
func (r *reader) copyOf(read func()) []byte {
	before := r.rest
	read()
	return before[:len(before)-len(r.rest)]
}

// vector is a WebAssembly vector that is being written.
type vector struct {
	count    int
	elements []byte
}

// add appends an element, and returns its index.
func (v *vector) add(element ...byte) int {
	v.count++
	v.elements = append(v.elements, element...)
	return v.count - 1
}

func (v *vector) bytes() []byte { return append(appendUint(nil, v.count), v.elements...) }

func appendUint(b []byte, x int) []byte { return binary.AppendUvarint(b, uint64(x)) }

// appendInt writes a number that is not negative, in the signed form.
func appendInt(b []byte, x int) []byte {
	for ; x >= 0x40; x >>= 7 {
		b = append(b, byte(x)|0x80)
	}
	return append(b, byte(x))
}

func appendSized(b, content []byte) []byte { return append(appendUint(b, len(content)), content...) }
