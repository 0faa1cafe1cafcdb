package wasm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/host"
)

// wazero's compiler cannot be interrupted, and a module of 100 KiB can cost it minutes and gigabytes.
// So a module is compiled by a child: this same program, which the init in compiler_child.go takes over.
// The child leaves the machine code in a directory, from which the parent only loads it.

// bounds are the limits on what compiling and loading one module may cost.
type bounds struct {
	// Time and Memory limit the child. Time is processor time, so a busy machine refuses no extra modules.
	Time   time.Duration
	Memory uint64
	// Load is the memory that the parent may need to load the result.
	Load uint64
	// Spare is the memory that the machine can spare, if that has lowered the bounds, and otherwise 0.
	Spare uint64
}

var moduleBounds = bounds{Time: time.Minute, Memory: 4 << 30, Load: 512 << 20}

// within returns the bounds lowered to three quarters of the free memory. The rest is a margin, since the child
// can pass a bound for a moment.
func (b bounds) within(free uint64) bounds {
	spare := free / 4 * 3
	if spare < b.Memory {
		b.Spare = spare
	}
	b.Memory = min(b.Memory, spare)
	b.Load = min(b.Load, spare)
	return b
}

// describe returns the words for one of the bounds on memory, for an error message.
func (b bounds) describe(memory uint64) string {
	if memory == b.Spare {
		return fmt.Sprintf("the %s of memory that is free for compiling on this machine", humanize.IBytes(memory))
	}
	return fmt.Sprintf("the limit of %s of memory", humanize.IBytes(memory))
}

// maxCompileWait bounds the wait for a child that gets no processor time, or is stopped.
const maxCompileWait = 5 * time.Minute

// job is a child's instructions, which it reads from jobVariable. The module arrives on its standard input.
type job struct {
	bounds
	Dir    string // empty to keep no machine code
	Parent int    // the id of the process that waits
}

const jobVariable = "RECOD_WASM_COMPILE"

// The child prints one of these marks, and then a payload. The program's other packages may print before it as they start.
const (
	markCompiled = "\x00recod compiled\x00" // the rewritten module follows
	markFailed   = "\x00recod failed\x00"   // wazero's error follows, which Dir may have caused
	markRefused  = "\x00recod refused\x00"  // what is wrong with the module follows
	markCostly   = "\x00recod costly\x00"   // the bound that was passed follows
)

// wazeroError is an error from wazero. Its cause may be the module, or a damaged or unwritable cache directory.
type wazeroError struct{ error }

func isWazeroError(err error) bool {
	_, is := errors.AsType[wazeroError](err)
	return is
}

func tooCostly(why string) error {
	return suggest.WithHint(errors.New(why), "split its largest functions; a generated model needs a function for each tree, not inlined")
}

// compileInChild has a child compile a module into dir, and returns the module as rewritten to count its fuel.
func compileInChild(code []byte, dir string, b bounds) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), maxCompileWait)
	defer cancel()
	child, err := childCommand(ctx, job{bounds: b, Dir: dir, Parent: os.Getpid()})
	if err != nil {
		return nil, fmt.Errorf("%w: finding recod's own executable, to run the compiler: %w", host.ErrNotStarted, err)
	}
	var output, stderr bytes.Buffer
	child.Stdin = bytes.NewReader(code)
	child.Stdout = &output
	child.Stderr = &stderr
	if err := child.Start(); err != nil {
		return nil, fmt.Errorf("%w: starting the compiler process: %w", host.ErrNotStarted, err)
	}
	err = child.Wait()
	if err != nil && ctx.Err() != nil {
		return nil, tooCostly(fmt.Sprintf("compiling it did not finish within %v", maxCompileWait))
	}
	// markCompiled is looked for first, since the module that follows it may contain any mark.
	if _, rewritten, ok := bytes.Cut(output.Bytes(), []byte(markCompiled)); ok && err == nil {
		return rewritten, nil
	}
	if _, why, ok := bytes.Cut(output.Bytes(), []byte(markCostly)); ok && err == nil {
		return nil, tooCostly(string(why))
	}
	if _, why, ok := bytes.Cut(output.Bytes(), []byte(markRefused)); ok && err == nil {
		return nil, errors.New(string(why))
	}
	if _, why, ok := bytes.Cut(output.Bytes(), []byte(markFailed)); ok && err == nil {
		return nil, wazeroError{errors.New(string(why))}
	}
	firstLine, _, _ := bytes.Cut(stderr.Bytes(), []byte("\n"))
	return nil, suggest.WithHint(fmt.Errorf("the compiler process ended early (%v), and printed %.200q", child.ProcessState, firstLine),
		"if it was killed, the machine may be short of memory")
}

func childCommand(ctx context.Context, j job) (*exec.Cmd, error) {
	program := "/proc/self/exe" // still this program after an upgrade has replaced its file
	if _, err := os.Stat(program); err != nil || runtime.GOOS != "linux" {
		program, err = os.Executable()
		if err != nil {
			return nil, err
		}
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, program)
	child.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	child.WaitDelay = time.Second
	return child, nil
}

// isLibrary reports whether this code was built as a library for some other program, which must not be started as a child.
func isLibrary() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}
