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
// So a module is compiled by a child: this same program, which compiler_child.go takes over as it starts.
// The child leaves the machine code in a directory, from which the parent only loads it.

// bounds are what one module may cost.
type bounds struct {
	// Time and Memory are the child's. Time is that of the processor, so a busy machine refuses no more modules.
	Time   time.Duration
	Memory uint64
	// Load is the memory that the parent may need to load the result.
	Load uint64
	// Spare is what the machine can spare, if that has lowered the bounds.
	Spare uint64
}

var moduleBounds = bounds{Time: time.Minute, Memory: 4 << 30, Load: 512 << 20}

// within lowers the bounds to three quarters of the memory that is free. The child can pass them for a moment.
func (b bounds) within(free uint64) bounds {
	spare := free / 4 * 3
	if spare < b.Memory {
		b.Spare = spare
	}
	b.Memory = min(b.Memory, spare)
	b.Load = min(b.Load, spare)
	return b
}

// spell names one of the bounds on memory, for a message.
func (b bounds) spell(memory uint64) string {
	if memory == b.Spare {
		return fmt.Sprintf("the %s of memory that is free for it here", humanize.IBytes(memory))
	}
	return fmt.Sprintf("the limit of %s of memory", humanize.IBytes(memory))
}

// longestWait is for a child that gets no processor, or is stopped.
const longestWait = 5 * time.Minute

// job is what a child is to do. It is in the child's environment, and the module is on its standard input.
type job struct {
	bounds
	Dir    string // empty to keep no machine code
	Parent int    // the id of the process that waits
}

const jobVariable = "RECOD_WASM_COMPILE"

// The child prints one of these marks, after whatever the program's other packages print as they start.
const (
	markCompiled = "\x00recod compiled\x00" // and then the module as it was rewritten
	markFailed   = "\x00recod failed\x00"   // and wazero's error, for which Dir may be to blame
	markRefused  = "\x00recod refused\x00"  // and what is wrong with the module
	markCostly   = "\x00recod costly\x00"   // and the bound that it passed
)

// wazeroError is a failure of wazero's, which a damaged or unwritable directory can cause too.
type wazeroError struct{ error }

func isWazeroError(err error) bool {
	_, is := errors.AsType[wazeroError](err)
	return is
}

func tooCostly(why string) error {
	return suggest.WithHint(errors.New(why), "split its largest functions; a generated model needs a function for each tree, not inlined")
}

// compileInChild returns the module with its fuel added, whose machine code is then in dir.
func compileInChild(code []byte, dir string, b bounds) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), longestWait)
	defer cancel()
	child, err := childCommand(ctx, job{bounds: b, Dir: dir, Parent: os.Getpid()})
	if err != nil {
		return nil, fmt.Errorf("%w: finding this program, to compile with: %w", host.ErrNotStarted, err)
	}
	var output, complaints bytes.Buffer
	child.Stdin = bytes.NewReader(code)
	child.Stdout = &output
	child.Stderr = &complaints
	if err := child.Start(); err != nil {
		return nil, fmt.Errorf("%w: starting a process to compile in: %w", host.ErrNotStarted, err)
	}
	err = child.Wait()
	if err != nil && ctx.Err() != nil {
		return nil, tooCostly(fmt.Sprintf("compiling it had not ended after %v", longestWait))
	}
	// The module comes first, since it may have any of the marks in it.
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
	firstLine, _, _ := bytes.Cut(complaints.Bytes(), []byte("\n"))
	return nil, suggest.WithHint(fmt.Errorf("the process that compiled it ended early (%v), and printed %.200q", child.ProcessState, firstLine),
		"if it was killed, the machine may be short of memory")
}

func childCommand(ctx context.Context, j job) (*exec.Cmd, error) {
	program := "/proc/self/exe" // which is still this program after an upgrade has replaced its file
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

// isLibrary reports whether this code is loaded by some other program, which must not be started as a child.
func isLibrary() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}
