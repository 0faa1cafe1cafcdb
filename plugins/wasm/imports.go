package wasm

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/recod/recod/internal/fuel"
	"github.com/recod/recod/internal/plugin"
)

// This file has every way in which a guest reaches Go. Each checks the deadline, and none does more
// than a bounded piece of work between two checks.

const (
	// fuelPerCheck is some tens of microseconds of a guest's time.
	fuelPerCheck = 50_000
	// mostDepth allows some 100,000 calls of a small function, in a few megabytes of stack.
	mostDepth = 1 << 23
	// A guest that has run for this long lets other goroutines go first.
	timeSlice = 250 * time.Microsecond
	// bytesPerCheck bounds a piece of output or of random bytes.
	bytesPerCheck = 4 << 10
)

var errTooDeep = errors.New("its calls are nested too deeply")

// instanceKey finds the instance in the context of a call to it.
type instanceKey struct{}

func caller(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

// provideImports gives a runtime's guests their fuel, and WASI with no files, sockets or environment.
func provideImports(r wazero.Runtime) error {
	ctx, i32 := context.Background(), []api.ValueType{api.ValueTypeI32}
	_, err := r.NewHostModuleBuilder(fuel.Module).
		NewFunctionBuilder().WithGoFunction(api.GoFunc(refuel), i32, i32).Export(fuel.Function).Instantiate(ctx)
	if err != nil {
		return err
	}
	// A call to WASI costs one instruction of fuel, however long it takes.
	var check experimental.FunctionListenerFunc = func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
		caller(ctx).checkClock()
	}
	everywhere := experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener { return check })
	_, err = wasi_snapshot_preview1.Instantiate(experimental.WithFunctionListenerFactory(ctx, everywhere), r)
	return err
}

func refuel(ctx context.Context, stack []uint64) {
	if api.DecodeU32(stack[0]) > mostDepth {
		panic(errTooDeep)
	}
	caller(ctx).checkClock()
	stack[0] = fuelPerCheck
}

// checkClock ends a call that is past its deadline. wazero makes the panic the call's error.
func (in *instance) checkClock() {
	left := time.Until(in.deadline)
	if left <= 0 {
		panic(plugin.ErrTimeout)
	}
	if in.leftAtYield == 0 {
		in.leftAtYield = left
	} else if in.leftAtYield-left > timeSlice {
		runtime.Gosched()
		in.leftAtYield = 0
	}
}

// outsideWorld returns what WASI shows to an instance.
func (in *instance) outsideWorld() wazero.ModuleConfig {
	clock := func() (int64, int32) { return in.now.Unix(), int32(in.now.Nanosecond()) }
	return wazero.NewModuleConfig().WithStdout(streams{in}).WithStderr(streams{in}).WithRandSource(streams{in}).
		WithWalltime(clock, 1_000_000)
}

// streams are an instance's output, and its source of random bytes.
type streams struct{ *instance }

func (s streams) Write(b []byte) (int, error) {
	for rest := b; ; rest = rest[bytesPerCheck:] {
		s.checkClock()
		if _, err := s.output.Write(rest[:min(len(rest), bytesPerCheck)]); len(rest) <= bytesPerCheck {
			return len(b), err
		}
	}
}

func (s streams) Read(b []byte) (int, error) {
	s.checkClock()
	return s.random.Read(b[:min(len(b), bytesPerCheck)])
}
