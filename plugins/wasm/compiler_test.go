package wasm_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/plugins/plugintest"
	"github.com/recod/recod/plugins/wasm"
)

// The test binary is itself a program that embeds the engine, and has no code to be a compiler.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A program's other packages may print as they start, in the child too.
var _, _ = fmt.Println("the tests of plugins/wasm are starting")

const (
	loop, ifThen, orElse, end, brIf, returns, call, drop = 0x03, 0x04, 0x05, 0x0b, 0x0d, 0x0f, 0x10, 0x1a
	localGet, load, lessThan, add, void, i32             = 0x20, 0x28, 0x48, 0x6a, 0x40, 0x7f
)

var asm, num = plugintest.Code, plugintest.Const

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is an engine with one plugin, which keeps one of the items a and b.
type site struct {
	*engine.Engine
	t   *testing.T
	dir string
}

func open(t *testing.T, dataDir string) *site {
	s := &site{t: t, dir: t.TempDir()}
	const rules = `
params: {ids: {type: list, default: [a, b]}}
stores: {local: {size: 4MiB}}
plugins: {p: {wasm: p.wasm, instances: 1}}
scenes: {home: {timeout: 1m, recall: [params.ids], steps: [plugin: p]}}`
	must(t, os.WriteFile(filepath.Join(s.dir, "rules.yaml"), []byte(rules), 0o600))
	s.save(0, nil)
	var err error
	s.Engine, err = engine.Open(engine.Options{Rules: []string{s.dir}, DataDir: dataDir, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// save writes a plugin that keeps a row, and has some other code to compile.
func (s *site) save(row uint32, other []byte) {
	guest := plugintest.Guest{Reply: plugintest.Keeps(row), Other: other}
	must(s.t, os.WriteFile(filepath.Join(s.dir, "p.wasm"), guest.Bytes(), 0o600))
}

func (s *site) expect(want string) {
	s.t.Helper()
	page, err := s.Recommend(s.t.Context(), engine.Request{Scene: "home"})
	must(s.t, err)
	if len(page.Items) != 1 || page.Items[0].ID != want {
		s.t.Errorf("the page is %+v, want %s", page, want)
	}
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

// trees returns a function that adds up some decision trees of 63 leaves.
func trees(count int) []byte {
	rng := rand.New(rand.NewPCG(1, 1))
	var tree func(leaves int) []byte
	tree = func(leaves int) []byte {
		if leaves == 1 {
			return num(rng.Int32())
		}
		left, feature := 1+rng.IntN(leaves-1), binary.AppendUvarint(nil, 4*rng.Uint64N(30))
		return asm(localGet, 0, load, 2, feature, num(rng.Int32()), lessThan, ifThen, i32, tree(left), orElse, tree(leaves-left), end)
	}
	code := num(0)
	for range count {
		code = append(code, asm(tree(63), add)...)
	}
	return code
}

func TestAModuleThatCostsTooMuchIsRefusedWhileTheOldOneServes(t *testing.T) {
	const mebibyte, loops = 1 << 20, 30_000
	for name, c := range map[string]struct {
		other        []byte
		processor    time.Duration
		memory, load uint64
		want         string
	}{
		"nested loops": {
			other:     asm(bytes.Repeat(asm(loop, void), loops), bytes.Repeat(asm(localGet, 0, brIf, 0, end), loops), num(0)),
			processor: time.Second, want: "compiling it takes more than the limit of 1 s of processor time",
		},
		"one huge function": {other: trees(1000), memory: 100 * mebibyte, want: "compiling it takes more than the limit of 100 MiB of memory"},
		"code that grows as its fuel is added": {
			other:  asm(num(0), call, plugintest.Other, bytes.Repeat(asm(returns), 4*mebibyte)),
			memory: 100 * mebibyte, want: "compiling it takes more than the limit of 100 MiB of memory",
		},
		"code that is costly to load": {
			other: asm(bytes.Repeat(asm(num(0), drop), mebibyte/2), num(0)),
			load:  2 * mebibyte, want: "takes more than the limit of 2.0 MiB of memory to load",
		},
	} {
		t.Run(name, func(t *testing.T) {
			data := t.TempDir()
			s := open(t, data)
			s.save(1, c.other)
			t.Run("refused", func(t *testing.T) {
				wasm.LowerBounds(t, c.processor, c.memory, c.load)
				before := allocated()
				if err := s.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v", err)
				}
				if used := allocated() - before; used > 50*mebibyte {
					t.Errorf("the program itself allocated %d MiB", used/mebibyte)
				}
			})
			s.expect("a")
			if cached, _ := filepath.Glob(filepath.Join(data, "wasm-cache/*")); len(cached) != 1 {
				t.Errorf("the cache has %v", cached)
			}
			s.save(1, nil)
			must(t, s.Reload(t.Context()))
			s.expect("b")
		})
	}
}

func TestTheProgramOnlyLoadsWhatItsChildCompiled(t *testing.T) {
	model := trees(50)
	for name, data := range map[string]string{"through the cache": t.TempDir(), "with a cache that cannot be written": os.DevNull} {
		t.Run(name, func(t *testing.T) {
			s, temporary := open(t, data), t.TempDir()
			t.Setenv("TMPDIR", temporary)
			s.save(1, model)
			before := allocated()
			must(t, s.Reload(t.Context()))
			if used := allocated() - before; used > 15<<20 {
				t.Errorf("the program itself allocated %d MiB", used>>20)
			}
			s.expect("b")
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestAWantOfMemoryLeavesACachedModuleInTheCache(t *testing.T) {
	data := t.TempDir()
	s := open(t, data)
	wasm.LowerBounds(t, 0, 0, 1000)
	_, err := engine.Open(engine.Options{Rules: []string{s.dir}, DataDir: data, Logger: slog.New(slog.DiscardHandler)})
	if cached, _ := filepath.Glob(filepath.Join(data, "wasm-cache/*")); err == nil || len(cached) != 1 {
		t.Errorf("after %v, the cache has %v", err, cached)
	}
}

func TestCompilingIsBoundedWhereNothingCanBeWritten(t *testing.T) {
	s := open(t, os.DevNull)
	t.Setenv("TMPDIR", os.DevNull)
	wasm.LowerBounds(t, 0, 0, 100<<20)
	s.save(1, trees(1000))
	if err := s.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "more than the limit of 100 MiB of memory") {
		t.Errorf("got %v", err)
	}
	s.save(1, nil)
	must(t, s.Reload(t.Context()))
	s.expect("b")
}
