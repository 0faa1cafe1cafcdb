package wasm

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/wasm/internal/fuel"
)

// This file has every way in which a guest reaches Go. Each checks the deadline, and none does more
// than a bounded piece of work between two checks.

const (
	// fuelPerCheck is the instructions that a guest may run between two checks. They take some microseconds,
	// or milliseconds if the guest keeps touching new pages.
	fuelPerCheck = 25_000
	// maxDepth allows some 100,000 nested calls of a small function, in a few megabytes of stack.
	maxDepth = 1 << 23
	// A call first keeps its processor for as long as Go would let any goroutine. After that the call is probably
	// stuck, so it yields more often.
	firstTimeSlice = 10 * time.Millisecond
	laterTimeSlice = time.Millisecond
	// bytesPerCheck bounds a piece of output or of random bytes.
	bytesPerCheck = 4 << 10
	// maxWASICount bounds the buffers, the events and the bytes of a path in one WASI call.
	maxWASICount = 4 << 10
)

var errTooDeep = errors.New("its calls are nested too deeply")

// instanceKey is the context key of the instance that is being called.
type instanceKey struct{}

func caller(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

// provideImports gives a runtime's guests their fuel, and WASI with no files, sockets or environment.
func provideImports(r wazero.Runtime) error {
	ctx := context.Background()
	i32 := []api.ValueType{api.ValueTypeI32}
	_, err := r.NewHostModuleBuilder(fuel.Module).
		NewFunctionBuilder().WithGoFunction(api.GoFunc(refuel), i32, i32).Export(fuel.Function).Instantiate(ctx)
	if err != nil {
		return err
	}
	ctx = experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(guardWASI))
	_, err = wasi_snapshot_preview1.Instantiate(ctx, r)
	return err
}

// wasiCounts are wazero's names for the parameters that say how much a WASI function has to do.
var wasiCounts = []string{"nsubscriptions", "iovs_len", "ri_data_len", "si_data_len", "path_len", "old_path_len", "new_path_len"}

// guardWASI returns a listener that checks the deadline and the counts at each call of a WASI function.
// Fuel alone would not do, since a call costs one instruction however long it takes.
func guardWASI(f api.FunctionDefinition) experimental.FunctionListener {
	var counts []int
	for i, name := range f.ParamNames() {
		if slices.Contains(wasiCounts, name) {
			counts = append(counts, i)
		}
	}
	check := func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, params []uint64, _ experimental.StackIterator) {
		caller(ctx).checkClock()
		for _, i := range counts {
			if api.DecodeU32(params[i]) > maxWASICount {
				panic(fmt.Errorf("%s is past the limit of %d", f.ParamNames()[i], maxWASICount))
			}
		}
	}
	return experimental.FunctionListenerFunc(check)
}

// refuel implements fuel.Function: it takes the depth of the guest's calls, and returns more fuel.
func refuel(ctx context.Context, stack []uint64) {
	if api.DecodeU32(stack[0]) > maxDepth {
		panic(errTooDeep)
	}
	caller(ctx).checkClock()
	stack[0] = fuelPerCheck
}

// checkClock panics if the call is past its deadline, or has run long and been cancelled. wazero turns the
// panic into the call's error. A long call also yields its processor here.
func (in *instance) checkClock() {
	left := time.Until(in.deadline)
	switch {
	case left <= 0:
		panic(host.ErrTimeout)
	case in.yieldAt == 0:
		in.yieldAt = left - firstTimeSlice
	case left < in.yieldAt:
		if err := in.request.Err(); errors.Is(err, context.Canceled) {
			panic(err)
		}
		runtime.Gosched()
		in.yieldAt = time.Until(in.deadline) - laterTimeSlice
	}
}

// wasiConfig returns all that an instance can reach through WASI: its output, random bytes and the request's time.
func (in *instance) wasiConfig() wazero.ModuleConfig {
	clock := func() (int64, int32) { return in.now.Unix(), int32(in.now.Nanosecond()) }
	return wazero.NewModuleConfig().WithStdout(streams{in}).WithStderr(streams{in}).WithRandSource(streams{in}).
		WithWalltime(clock, 1_000_000)
}

// streams are an instance's output, and its source of random bytes.
type streams struct{ *instance }

func (s streams) Write(b []byte) (int, error) {
	for piece := range slices.Chunk(b, bytesPerCheck) {
		s.checkClock()
		_, _ = s.output.Write(piece) // never fails
	}
	return len(b), nil
}

func (s streams) Read(b []byte) (int, error) {
	s.checkClock()
	return s.random.Read(b[:min(len(b), bytesPerCheck)])
}
