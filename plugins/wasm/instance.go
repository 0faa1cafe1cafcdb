package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
)

const (
	initializeExport = "_initialize"
	startTimeout     = 5 * time.Second
)

// instance is a module with a memory of its own. It serves one call at a time.
type instance struct {
	ctx         context.Context // lets the imported functions find this instance
	guest       api.Module
	buffer, run api.Function
	stack       [1]uint64
	memory      *memory
	output      host.Lines
	random      *rand.ChaCha8

	batchAt, batchCapacity int // the address and size of the guest's buffer for batches

	// These describe the call under way.
	request       context.Context
	deadline, now time.Time
	yieldAt       time.Duration // the time left at which the call next yields; 0 until checkClock is first called
}

func (m *module) instantiate() (*instance, error) {
	memory, err := newMemory(m.config.memory)
	if err != nil {
		return nil, fmt.Errorf("%w: reserving its memory: %w", host.ErrNotStarted, err)
	}
	in := &instance{
		memory: memory, output: host.Lines{Each: m.setting.Log.Print}, random: rand.NewChaCha8([32]byte{}),
		request: context.Background(), deadline: time.Now().Add(startTimeout), now: time.Unix(0, 0),
	}
	in.ctx = context.WithValue(context.Background(), instanceKey{}, in)
	config := in.wasiConfig().WithName("").WithStartFunctions(initializeExport)
	if m.builtFromGo {
		config = config.WithEnv("GODEBUG", goCollector+"=1")
	}
	in.guest, err = m.runtime.InstantiateModule(experimental.WithMemoryAllocator(in.ctx, memory), m.compiled, config)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("during startup, %w", in.explain(err)), memory.release())
	}
	in.buffer = in.guest.ExportedFunction(bufferExport)
	in.run = in.guest.ExportedFunction(runExport)
	return in, nil
}

// describe returns the guest's description. It is for an instance that has just started.
func (in *instance) describe() ([]byte, error) {
	text, err := in.invoke(in.guest.ExportedFunction(describeExport), 0)
	if err != nil {
		return nil, fmt.Errorf("while returning its description, %w", err)
	}
	text, _, _ = bytes.Cut(text[:min(len(text), limit.PluginDescriptionBytes+1)], []byte{0})
	return bytes.Clone(text), nil
}

// call sends one batch and reads the reply. After any error but an *abi.ReportedError, the instance must be replaced.
func (in *instance) call(ctx context.Context, deadline time.Time, x abi.Exchange) error {
	in.request = ctx
	in.deadline = deadline
	in.yieldAt = 0
	in.memory.refused = false
	defer in.output.Forget()
	size := x.Size()
	if size > in.batchCapacity {
		if err := in.growBuffer(size); err != nil {
			return err
		}
	}
	batch := in.memory.bytes[in.batchAt:][:size]
	x.Put(batch)
	in.now = abi.Now(batch)
	reply, err := in.invoke(in.run, in.batchAt)
	if err != nil {
		return err
	}
	return x.Read(reply)
}

func (in *instance) growBuffer(size int) error {
	size = max(size, min(2*in.batchCapacity, limit.PluginMessageBytes)) // doubles, since the guest may never free the old buffer
	buffer, err := in.invoke(in.buffer, size)
	if err != nil {
		return err
	}
	in.batchAt = len(in.memory.bytes) - len(buffer)
	in.batchCapacity = size
	if len(buffer) < size || in.batchAt%8 != 0 {
		return fmt.Errorf("the plugin gave the address %d for a batch, which is not aligned or not in its memory", in.batchAt)
	}
	return nil
}

// invoke calls an exported function, and returns the guest's memory from the address that the function returns.
func (in *instance) invoke(f api.Function, argument int) ([]byte, error) {
	in.stack[0] = uint64(argument)
	if err := f.CallWithStack(in.ctx, in.stack[:]); err != nil {
		return nil, in.explain(err)
	}
	address := int(api.DecodeU32(in.stack[0]))
	if address == 0 || address > len(in.memory.bytes) {
		return nil, in.explain(fmt.Errorf("%s returned the invalid address %d", f.Definition().ExportNames()[0], address))
	}
	return in.memory.bytes[address:], nil
}

// explain returns an error that says in one line why a guest stopped. wazero's own errors have a stack trace.
func (in *instance) explain(err error) error {
	const linesOfTrace = 4
	for _, fromOutside := range [...]error{host.ErrTimeout, context.Canceled} {
		if errors.Is(err, fromOutside) {
			return fromOutside
		}
	}
	if in.memory.refused {
		return fmt.Errorf("the plugin ran out of memory; its limit is %s", humanize.IBytes(uint64(cap(in.memory.bytes))))
	}
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		return fmt.Errorf("the plugin exited with status %d%s", exit.ExitCode(), in.output.LastLineClause())
	}
	cause, trace, _ := strings.Cut(err.Error(), "\n")
	cause = strings.TrimSuffix(strings.TrimPrefix(cause, "wasm error: "), " (recovered by wazero)")
	if lastLine := in.output.LastLineClause(); lastLine != "" {
		return fmt.Errorf("the plugin crashed: %.500s%s", cause, lastLine)
	}
	var functions []string
	for line := range strings.Lines(trace) {
		if _, name, ok := strings.Cut(line[:max(strings.LastIndex(line, "("), 0)], "."); ok && len(functions) < linesOfTrace {
			functions = append(functions, name)
		}
	}
	if functions != nil && !errors.Is(err, errTooDeep) {
		cause += " in " + strings.Join(functions, " < ")
	}
	return fmt.Errorf("the plugin crashed: %.500s", cause)
}

func (in *instance) close() error {
	return errors.Join(in.guest.Close(context.Background()), in.memory.release())
}
