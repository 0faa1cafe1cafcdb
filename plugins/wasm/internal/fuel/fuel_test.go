package fuel

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/recod/recod/plugins/plugintest"
)

type guest = plugintest.Guest

var asm, num = plugintest.Code, plugintest.Const

// meter is a host that gives a fixed amount of fuel at a time.
type meter struct {
	api.Module
	refuels, deepest uint32
}

func start(t *testing.T, g guest, fuel uint32) *meter {
	t.Helper()
	m, ctx := &meter{}, context.Background()
	r := wazero.NewRuntime(ctx)
	t.Cleanup(func() { _ = r.Close(ctx) })
	wasi.MustInstantiate(ctx, r)
	refuel := func(depth uint32) uint32 {
		m.refuels, m.deepest = m.refuels+1, max(m.deepest, depth)
		return fuel
	}
	_, err := r.NewHostModuleBuilder(Module).NewFunctionBuilder().WithFunc(refuel).Export(Function).Instantiate(ctx)
	if err != nil {
		t.Fatal(err)
	}
	code, err := Add(g.Bytes(), wasi.ModuleName)
	if err == nil {
		m.Module, err = r.Instantiate(ctx, code)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *meter) run(t *testing.T, argument uint64) uint64 {
	t.Helper()
	results, err := m.ExportedFunction("recod_v1_run").Call(context.Background(), argument)
	if err != nil {
		t.Fatal(err)
	}
	return results[0]
}

var (
	n         = asm(opLocalGet, 0)
	nLessOne  = asm(n, num(1), opI32Sub)
	callOther = asm(opCall, plugintest.Other)
)

func TestWorkIsChargedForAndResultsStay(t *testing.T) {
	viaTable := asm(num(0), opCallIndirect, 1, 0)
	// twoWays counts the leaves of a tree of depth n, with no loop.
	twoWays := func(call []byte) guest {
		return guest{Run: asm(n, call), Other: asm(n, opIf, i32, nLessOne, call, nLessOne, call, opI32Add, opElse, num(1), opEnd)}
	}
	for name, c := range map[string]struct {
		guest
		argument, result uint64
		leastWork        uint32
	}{
		"a loop":                    {guest{Run: asm(opLoop, noResult, nLessOne, opLocalTee, 0, opBrIf, 0, opEnd, num(9))}, 100_000, 9, 500_000},
		"recursion":                 {twoWays(callOther), 15, 1 << 15, 400_000},
		"recursion through a table": {twoWays(viaTable), 15, 1 << 15, 400_000},
		"a fill":                    {guest{Pages: 64, Run: asm(num(0), num(0), n, opBulk, 11, 0, num(9))}, 4 << 20, 9, 1 << 20},
		"a copy":                    {guest{Pages: 64, Run: asm(num(0), num(0), n, opBulk, 10, 0, 0, num(9))}, 4 << 20, 9, 1 << 20},
	} {
		const fuel = 20_000
		m := start(t, c.guest, fuel)
		if got := m.run(t, c.argument); got != c.result || 2*fuel*m.refuels < c.leastWork {
			t.Errorf("%s: it gave %d, want %d; and refuelled %d times", name, got, c.result, m.refuels)
		}
	}
}

func TestDepthFallsOnEveryWayOutOfAFunction(t *testing.T) {
	for name, leave := range map[string][]byte{
		"its end":  asm(num(9)),
		"return":   asm(opBlock, noResult, num(9), opReturn, opEnd, num(0)),
		"br":       asm(opBlock, noResult, num(9), opBr, 1, opEnd, num(0)),
		"br_if":    asm(num(9), num(1), opBrIf, 0, opDrop, num(0)),
		"br_table": asm(num(9), num(0), opBrTable, 1, 0, 0),
	} {
		m := start(t, guest{Run: asm(n, callOther), Other: asm(n, opIf, noResult, nLessOne, callOther, opDrop, opEnd, leave)}, 0)
		got, once := m.run(t, 10), m.deepest
		m.run(t, 10)
		if got != 9 || once < 10*frameSize || m.deepest != once {
			t.Errorf("by %s: it gave %d, at a depth of %d and then %d", name, got, once, m.deepest)
		}
	}
}

func TestFillsAndCopiesInPiecesAreWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const pages = 8
	for range 40 {
		length := []int{0, 1, piece, piece + 1, 2 * piece, random.IntN(4 * piece)}[random.IntN(6)]
		to, from := random.IntN(2*piece), random.IntN(2*piece)
		operands := asm(num(int32(to)), num(int32(from)), num(int32(length)))
		fill, move := start(t, guest{Pages: pages, Run: asm(operands, opBulk, 11, 0, n)}, 1), start(t, guest{Pages: pages, Run: asm(operands, opBulk, 10, 0, 0, n)}, 1)
		for _, m := range []*meter{fill, move} {
			memory, _ := m.Memory().Read(0, pages<<16)
			_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
			want := slices.Clone(memory)
			copy(want[to:], want[from:from+length])
			if m == fill {
				copy(want[to:], bytes.Repeat([]byte{byte(from)}, length))
			}
			m.run(t, 0)
			if !bytes.Equal(memory, want) {
				t.Fatalf("%d bytes to %d from %d came out wrong", length, to, from)
			}
		}
	}
}

func TestModulesThatCouldEscapeAreRefused(t *testing.T) {
	sound := guest{}.Bytes()
	for name, c := range map[string]struct {
		module []byte
		want   string
	}{
		"text":                     {[]byte("(module)"), "not a WebAssembly module"},
		"a component":              {[]byte("\x00asm\x0d\x00\x01\x00"), "component"},
		"half a file":              {sound[:len(sound)/2], "cut short"},
		"setting its own fuel":     {guest{Run: asm(num(1<<30), opGlobalSet, 0, n)}.Bytes(), "damaged"},
		"calling a helper":         {guest{Run: asm(n, opCall, 8)}.Bytes(), "damaged"},
		"code after its end":       {guest{Run: asm(n, opEnd, opLoop, noResult, opBr, 0)}.Bytes(), "damaged"},
		"a tail call":              {guest{Run: asm(n, 0x12, plugintest.Other)}.Bytes(), "the instruction 0x12"},
		"an atomic wait":           {guest{Run: asm(0xfe, 1, 2, 0)}.Bytes(), "the instruction 0xfe"},
		"a padded vector opcode":   {guest{Run: asm(opVector, 0x8c, 0, make([]byte, 16))}.Bytes(), "padded"},
		"another import":           {bytes.Replace(sound, []byte("wasi_"), []byte("host_"), 1), `imports "fd_write" from "host_snapshot_preview1"`},
		"four billion types":       {asm(preamble, 1, 5, 0xff, 0xff, 0xff, 0xff, 0x0f), "entries in one list"},
		"a thousand types of none": {asm(preamble, 1, 2, 0xe8, 7), "damaged"},
		"many locals":              {asm(preamble, 1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0, 5, 3, 1, 0, 1, 10, 9, 1, 7, 1, 0xff, 0xff, 0xff, 0x7f, i32, opEnd), "5000000 locals"},
		"four billion segments":    {asm(preamble, 5, 3, 1, 0, 1, 11, 5, 0xff, 0xff, 0xff, 0xff, 0x0f), "entries in one list"},
		"a huge table":             {asm(preamble, 4, 8, 1, funcref, 0, 0xff, 0xff, 0xff, 0xff, 0x0f), "entries in a table"},
		"a shared memory":          {asm(preamble, 5, 4, 1, 3, 1, 1), "shared"},
		"no memory":                {preamble, "no memory"},
	} {
		if _, err := Add(c.module, wasi.ModuleName); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestATableCannotGrowWithoutBound(t *testing.T) {
	m := start(t, guest{Run: asm(opRefNull, funcref, n, opBulk, 15, 0)}, 1)
	if small, huge := m.run(t, 10), m.run(t, maxTableEntries); small != 1 || api.DecodeI32(huge) != -1 {
		t.Errorf("growing gave %d and %d", small, huge)
	}
}

func TestAReferenceToAFunctionWorksAndTakesNoHeap(t *testing.T) {
	setAndCall := asm(num(0), opRefFunc, plugintest.Other, opTableSet, 0, num(0), num(0), opCallIndirect, 1, 0)
	m := start(t, guest{Run: asm(opLoop, noResult, opRefFunc, plugintest.Other, opDrop, nLessOne, opLocalTee, 0, opBrIf, 0, opEnd, setAndCall), Other: num(9)}, 1<<30)
	var got uint64
	if allocations := testing.AllocsPerRun(1, func() { got = m.run(t, 10_000) }); got != 9 || allocations > 100 {
		t.Errorf("it gave %d, with %v allocations", got, allocations)
	}
}

// FuzzAdd checks that a valid module is still valid once it is rewritten, and that no other causes a panic.
func FuzzAdd(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	sound := guest{Run: asm(opLoop, noResult, nLessOne, opLocalTee, 0, opBrIf, 0, opEnd, n, callOther, opReturn)}.Bytes()
	for range 300 {
		damaged := slices.Clone(sound)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		f.Add(damaged)
	}
	ctx := context.Background()
	valid := func(module []byte) (err error) {
		r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
		defer r.Close(ctx)
		_, err = r.CompileModule(ctx, module)
		return err
	}
	if _, err := Add(sound, wasi.ModuleName); err != nil || valid(sound) != nil {
		f.Fatalf("the seeds come from a module that is refused: %v, %v", err, valid(sound))
	}
	f.Add(sound)
	f.Fuzz(func(t *testing.T, module []byte) {
		if rewritten, err := Add(module, wasi.ModuleName); err == nil {
			if err := valid(rewritten); err != nil && valid(module) == nil {
				t.Errorf("the rewritten module is invalid: %v", err)
			}
		}
	})
}
