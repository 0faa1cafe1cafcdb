package drill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/recod/recod/plugins/plugintest"
)

// The instructions and types that the plugins are made of.
const (
	nop, loop, ifThen, orElse, end, br, call, drop = 0x01, 0x03, 0x04, 0x05, 0x0b, 0x0c, 0x10, 0x1a
	unreachable, localGet, localSet, sub           = 0x00, 0x20, 0x21, 0x6b
	void, funcref, i32                             = 0x40, 0x70, 0x7f
)

var asm, num = plugintest.Code, plugintest.Const

var pluginTrials = []trial{
	{name: "batch", at: 32*mib - kib, past: 32*mib + kib, far: 126 * mib, refusal: "limit of 32 MiB", slow: true, try: func(s *site, n int) error {
		s.rules("").load("video", rows("key,title", "%d,"+strings.Repeat("a", n/32), 32))
		guest := plugintest.Guest{Description: "inputs: {title: text}", Pages: 1024}
		return s.callPlugin(guest.Bytes(), "", ", inputs: {title: video.title}", numbered("%d", ",", 32))
	}},
	{name: "reply", at: 32 * mib, past: 32*mib + 8, far: 60 * mib, refusal: "limit of 32 MiB", slow: true, try: func(s *site, n int) error {
		const text = 1
		return s.replying("text", text, words(0, n-40), bytes.Repeat([]byte("a"), n-40))
	}},
	{name: "entries in a reply", at: 100_000, past: 100_001, far: 2 * million, refusal: "limit of 100000", try: func(s *site, n int) error {
		const list = 5
		offsets := make([]int, n+1)
		for i := range offsets {
			offsets[i] = i
		}
		return s.replying("list", list, words(0, n), make([]byte, 8*n), words(offsets...), bytes.Repeat([]byte("a"), n))
	}},
	{name: "description", at: 64 * kib, past: 64*kib + 1, far: 30 * mib, refusal: "limit of 64 KiB", try: shaped(func(n int) module { return module{description: strings.Repeat("#", n)} })},
	{name: "WASM file", at: 64 * mib, past: 64*mib + 1, far: 2 * gib, refusal: "limit of 64 MiB", slow: true, try: func(s *site, n int) error {
		code := module{}.bytes()
		s.save("p.wasm", string(asm(code, 0, count(n-len(code)-5)))) // a custom section, of zeros
		s.must(os.Truncate(s.path("p.wasm"), int64(n)))
		return s.callPlugin(nil, "", "", "a")
	}},
	{name: "functions", at: 200_000, past: 200_001, far: 5 * million, refusal: "limit of", slow: true, try: shaped(func(n int) module { return module{functions: n} })},
	{name: "bytes of a function", at: 8 * mib, past: 8*mib + 1, far: 60 * mib, refusal: "limit of 8388608 bytes", slow: true, try: shaped(func(n int) module { return module{code: n - 4} })},
	{name: "parameters", at: 1_000, past: 1_001, far: 50 * million, refusal: "limit of 1000 parameters", try: shaped(func(n int) module { return module{params: n} })},
	{name: "results", at: 100, past: 101, far: 50 * million, refusal: "limit of 100 results", try: shaped(func(n int) module { return module{results: n} })},
	{name: "locals", at: 5 * million, past: 5*million + 1, far: 2_000 * million, refusal: "limit of 5000000 locals", slow: true, try: shaped(func(n int) module { return module{locals: n} })},
	{name: "tables", at: 4, past: 5, far: million, refusal: "limit of 4 tables", try: shaped(func(n int) module { return module{tables: n, entries: 262_144} })},
	{name: "entries of a table", at: 262_144, past: 262_145, far: 2_000 * million, refusal: "limit of 262144 entries", try: shaped(func(n int) module { return module{tables: 4, entries: n} })},
	{name: "globals", at: 1 << 20, past: 1<<20 + 1, far: 10 * million, refusal: "limit of 1048576", slow: true, try: shaped(func(n int) module { return module{globals: n} })},
	{name: "memory", at: 2 * gib, past: 2*gib + 1, far: 1 << 40, refusal: "2.0 GiB", try: func(s *site, n int) error {
		s.allow(2 * gib) // which the cap counts, though it is not touched
		return s.callPlugin(module{}.bytes(), fmt.Sprintf(", instances: 1, memory: %dB", n), "", "a")
	}},
	{name: "instances", at: 1_024, past: 1_025, far: gib, refusal: "1024", try: func(s *site, n int) error {
		return s.callPlugin(module{}.bytes(), fmt.Sprint(", memory: 256KiB, instances: ", n), "", "a")
	}},
	{name: "turns at the start in 5 s", at: 1_000, past: 0, refusal: "ran out of time", slow: true, try: func(s *site, n int) error {
		guest := plugintest.Guest{Start: asm(num(int32(n)), call, plugintest.Other, drop), Other: recursion}
		if n == 0 {
			guest.Start = asm(loop, void, br, 0, end)
		}
		return s.callPlugin(guest.Bytes(), "", "", "a")
	}},
	{name: "buffers in a WASI call", at: 4_096, past: 4_097, far: gib, refusal: "iovs_len is past the limit", try: func(s *site, n int) error {
		write := asm(num(1), num(128*kib), num(int32(n)), num(0), call, plugintest.FdWrite, drop, plugintest.Answer)
		return s.callPlugin(plugintest.Guest{Pages: 4, Run: write}.Bytes(), "", "", "a")
	}},
	{name: "nested calls", at: 80_000, past: 150_000, far: gib, refusal: "nested too deeply", try: func(s *site, n int) error {
		return s.callPlugin(plugintest.Guest{Run: asm(num(int32(n)), call, plugintest.Other), Other: recursion}.Bytes(), "", "", "a")
	}},
}

// recursion calls itself as often as its parameter says.
var recursion = asm(localGet, 0, ifThen, i32, localGet, 0, num(1), sub, call, plugintest.Other, orElse, plugintest.Answer, end)

func (s *site) callPlugin(code []byte, options, stepOptions, ids string) error {
	if code != nil {
		s.save("p.wasm", string(code))
	}
	s.rules("plugins: {p: {wasm: p.wasm%s}}\nscenes: {a: {timeout: 1m, recall: [{name: all, from: params.ids}], steps: [plugin: {name: p%s}]}}", options, stepOptions)
	return s.run("query a --json ids="+ids, nil, `"id"`)
}

// replying has a plugin give one item an output.
func (s *site) replying(typeName string, typ int, payload ...[]byte) error {
	const output = 4
	body := slices.Concat(payload...)
	body = append(body, make([]byte, -len(body)&7)...)
	chunk := slices.Concat(words(24+len(body), 1, typ<<16|output, 1, 'o', 0), body)
	guest := plugintest.Guest{Description: "outputs: {o: " + typeName + "}", Reply: chunk, Buffer: num(63 * mib), Pages: 1024}
	return s.callPlugin(guest.Bytes(), "", "", "a")
}

func words(all ...int) (b []byte) {
	for _, word := range all {
		b = binary.LittleEndian.AppendUint32(b, uint32(word))
	}
	return b
}

func shaped(of func(n int) module) func(*site, int) error {
	return func(s *site, n int) error { return s.callPlugin(of(n).bytes(), "", "", "a") }
}

// module is a plugin that changes nothing, and has so many of each thing.
type module struct {
	description                              string
	functions, code, params, results, locals int
	tables, entries, globals                 int
}

func count(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }

func (m module) bytes() []byte {
	sized := func(content ...any) []byte { return asm(count(len(asm(content...))), asm(content...)) }
	section := func(id, n int, content ...any) []byte { return asm(id, sized(count(n), asm(content...))) }
	times := func(n int, content ...any) []byte { return bytes.Repeat(asm(content...), n) }
	export := func(name string, kind, index int) []byte { return asm(sized([]byte(name)), kind, index) }
	decrement := asm(localGet, 0, num(1), sub, localSet, 0)
	const replyAt, descriptionAt = 8, 128 * kib
	locals, extra := asm(0), cmp.Or(m.functions, 4)-3
	if m.locals > 0 {
		locals = asm(1, count(m.locals), i32)
	}
	return asm([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, 3, 0x60, 0, 1, i32, 0x60, 1, i32, 1, i32, 0x60, sized(times(m.params, i32)), sized(times(m.results, i32))),
		section(3, 3+extra, 0, 1, 1, times(extra, 2)),
		section(4, m.tables, times(m.tables, funcref, 0, count(m.entries))),
		section(5, 1, 0, count(3+len(m.description)>>16)),
		section(6, m.globals, times(m.globals, i32, 0, num(0), end)),
		section(7, 4, export("memory", 2, 0), export("recod_v1_describe", 0, 0), export("recod_v1_buffer", 0, 1), export("recod_v1_run", 0, 2)),
		section(10, 3+extra, sized(0, num(descriptionAt), end), sized(0, num(64*kib), end), sized(locals, times(m.code/len(decrement), decrement), times(m.code%len(decrement), nop), num(replyAt), end),
			times(extra, sized(0, unreachable, end))),
		section(11, 2, 0, num(replyAt), end, sized(words(8, 1)), 0, num(descriptionAt), end, sized([]byte(m.description))),
	)
}
