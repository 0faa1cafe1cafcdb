package wasm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/wasm/internal/fuel"
	"github.com/recod/recod/rules/resource"
)

// What a guest exports. Each function returns an address, and takes at most one i32.
const (
	memoryExport   = "memory"
	describeExport = "recod_v1_describe"
	bufferExport   = "recod_v1_buffer"
	runExport      = "recod_v1_run"
)

// goCollector is a GODEBUG setting that makes Go finish each garbage collection at once. In WASM nothing preempts
// a goroutine, so the concurrent collector may not run until the memory has run out. A module that contains
// this name was built from Go.
const goCollector = "gcstoptheworld"

// module is a plugin's compiled code, which its instances share.
type module struct {
	config  *config
	setting host.Setting

	builtFromGo bool

	cache    wazero.CompilationCache // nil if there is none
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
}

func load(c *config, s host.Setting) (*module, error) {
	code, err := readCode(c.path, s.Code)
	if err != nil {
		return nil, err
	}
	m := &module{config: c, setting: s, builtFromGo: bytes.Contains(code, []byte(goCollector))}
	err = m.compileCached(code)
	if isWazeroError(err) {
		return nil, fmt.Errorf("its WebAssembly is invalid: %w", err)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(m.checkExports(), provideImports(m.runtime)); err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func readCode(path string, want resource.Digest) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	switch code, err := io.ReadAll(io.LimitReader(file, limit.WASMFileBytes)); {
	case err != nil:
		return nil, err
	case sha256.Sum256(code) != want:
		return nil, errors.New("its file changed while it was being read")
	default:
		return code, nil
	}
}

func addFuel(code []byte) ([]byte, error) { return fuel.Add(code, wasi_snapshot_preview1.ModuleName) }

// compileIn has a child compile the module into dir, and loads the machine code from there. If dir is empty,
// the child only shows that the module is safe to compile in this process.
func (m *module) compileIn(code []byte, dir string) (err error) {
	if isLibrary() {
		code, err = addFuel(code)
	} else {
		code, err = compileInChild(code, dir, moduleBounds.within(headroom(os.DirFS("/"))))
	}
	if err != nil {
		return err
	}
	if err := m.compile(code, dir); err != nil {
		return wazeroError{err}
	}
	return nil
}

// compile compiles the module in this process, through the cache in dir unless dir is empty.
func (m *module) compile(code []byte, dir string) (err error) {
	config := wazero.NewRuntimeConfig()
	m.cache = nil
	if dir != "" {
		m.cache, err = wazero.NewCompilationCacheWithDir(dir)
		if err != nil {
			return err
		}
		config = config.WithCompilationCache(m.cache)
	}
	m.runtime = wazero.NewRuntimeWithConfig(context.Background(), config)
	defer func() {
		if r := recover(); r != nil { // no module may crash the daemon
			err = fmt.Errorf("the compiler failed: %v", r)
		}
		if err != nil {
			err = errors.Join(err, m.close())
		}
	}()
	m.compiled, err = m.runtime.CompileModule(context.Background(), code)
	return err
}

func (m *module) checkExports() error {
	i32 := []api.ValueType{api.ValueTypeI32}
	for _, want := range []struct {
		name   string
		params []api.ValueType
	}{{describeExport, nil}, {bufferExport, i32}, {runExport, i32}} {
		f := m.compiled.ExportedFunctions()[want.name]
		if f == nil {
			return fmt.Errorf("it does not export %s, so it is not a plugin for this release of recod", want.name)
		}
		if !slices.Equal(f.ParamTypes(), want.params) || !slices.Equal(f.ResultTypes(), i32) {
			return fmt.Errorf("its export %s has the wrong type", want.name)
		}
	}
	if functions := m.compiled.ExportedFunctions(); functions["_start"] != nil && functions[initializeExport] == nil {
		return errors.New("it is a program and not a library: build Go with -buildmode=c-shared, and C with -mexec-model=reactor")
	}
	memory := m.compiled.ExportedMemories()[memoryExport]
	if memory == nil {
		return fmt.Errorf("it does not export its memory as %q", memoryExport)
	}
	if least := uint64(memory.Min()) * pageSize; least > m.config.memory {
		return suggest.WithHint(fmt.Errorf("it needs %s of memory to start, but its limit is %s",
			humanize.IBytes(least), humanize.IBytes(m.config.memory)), "raise the plugin's memory option")
	}
	return nil
}

func (m *module) close() error {
	err := m.runtime.Close(context.Background())
	if m.cache != nil {
		err = errors.Join(err, m.cache.Close(context.Background()))
	}
	return err
}
