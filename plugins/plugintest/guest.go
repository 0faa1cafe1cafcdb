package plugintest

import (
	"encoding/binary"
	"slices"
)

// Guest is a hand-assembled WASM plugin, for testing behaviour that compilers do not produce.
// Buffer, Run and Other are the bodies of functions that take one i32 and return an i32.
type Guest struct {
	Description string
	Reply       []byte // the chunks of the reply that Answer returns
	Start       []byte // the body of _initialize, which has no parameter and no result
	Buffer      []byte // by default it gives the second page
	Run, Other  []byte // by default Answer
	Pages       int    // by default 2
}

// A Guest's functions, by index.
const (
	FdWrite = iota
	RandomGet
	ProcExit
	describe
	buffer
	run
	Other
	start
)

const (
	descriptionAt = 8
	replyAt       = 32 << 10
)

// Answer is the instruction that gives the address of a Guest's reply.
var Answer = Const(replyAt)

// Const returns an i32.const instruction.
func Const(x int32) []byte {
	b := []byte{0x41}
	for ; x < -0x40 || x >= 0x40; x >>= 7 {
		b = append(b, byte(x)|0x80)
	}
	return append(b, byte(x)&0x7f)
}

// Code joins instructions, each a byte as an int, or a []byte.
func Code(parts ...any) (code []byte) {
	for _, part := range parts {
		if b, ok := part.([]byte); ok {
			code = append(code, b...)
		} else {
			code = append(code, byte(part.(int)))
		}
	}
	return code
}

func number(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }

func sized[T ~string | ~[]byte](content T) []byte { return append(number(len(content)), content...) }

func section(id int, entries ...[]byte) []byte {
	return Code(id, sized(Code(number(len(entries)), slices.Concat(entries...))))
}

// Bytes returns the module.
func (g Guest) Bytes() []byte {
	const i32, end = 0x7f, 0x0b
	signature := func(params, results int) []byte {
		return Code(0x60, sized(slices.Repeat([]byte{i32}, params)), sized(slices.Repeat([]byte{i32}, results)))
	}
	wasi := func(name string, typ int) []byte { return Code(sized("wasi_snapshot_preview1"), sized(name), 0, typ) }
	export := func(name string, kind, index int) []byte { return Code(sized(name), kind, index) }
	body := func(code, otherwise []byte) []byte {
		if code == nil {
			code = otherwise
		}
		return sized(Code(0, code, end))
	}
	data := func(at int32, content []byte) []byte { return Code(0, Const(at), end, sized(content)) }
	reply := append(binary.LittleEndian.AppendUint64(nil, 1<<32|uint64(8+len(g.Reply))), g.Reply...)

	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, signature(0, 1), signature(1, 1), signature(4, 1), signature(2, 1), signature(1, 0), signature(0, 0)),
		section(2, wasi("fd_write", 2), wasi("random_get", 3), wasi("proc_exit", 4)),
		section(3, Code(0), Code(1), Code(1), Code(1), Code(5)),
		section(4, Code(0x70, 0, 1)),
		section(5, Code(0, number(max(g.Pages, 2)))),
		section(7, export("memory", 2, 0), export("recod_v1_describe", 0, describe), export("recod_v1_buffer", 0, buffer),
			export("recod_v1_run", 0, run), export("_initialize", 0, start)),
		section(9, Code(0, Const(0), end, 1, Other)),
		section(10, body(Const(descriptionAt), nil), body(g.Buffer, Const(64<<10)), body(g.Run, Answer), body(g.Other, Answer), body(g.Start, nil)),
		section(11, data(descriptionAt, []byte(g.Description)), data(replyAt, reply)),
	)
}

// Keeps returns the chunk of a reply that keeps these rows.
func Keeps(rows ...uint32) []byte {
	chunk, _ := binary.Append(nil, binary.LittleEndian, append([]uint32{uint32(16 + (len(rows)+1)/2*8), uint32(len(rows)), 5, 0}, rows...))
	return append(chunk, make([]byte, len(rows)%2*4)...)
}
