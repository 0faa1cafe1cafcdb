// Package host has the parts of a plugin that do not depend on its runtime: the declaration, the life across
// reloads, the circuit breaker, the metrics and the log.
package host

import (
	"context"
	"errors"
	"time"

	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// Kind is one way to run plugins. A new runtime implements Config and Runtime, and adds its Kind to the catalog.
type Kind struct {
	// Name is what messages call the kind, as in "a WASM plugin".
	Name string
	// Example is the shortest declaration of the kind, for hints.
	Example string
	// Options are the keys that a declaration of this kind may have. The first is the key that chooses the kind.
	Options []spec.Option
	// Configure reads a declaration's options. It reports errors to their nodes.
	Configure func(spec.Options) Config
	// Inspection lets `recod plugin inspect` run a plugin of this kind. It is nil if only rules can declare one.
	Inspection *Inspection
}

func (k Kind) key() string { return k.Options[0].Name }

// Config is everything needed to start a plugin.
type Config interface {
	// Identity returns the config as text. A plugin keeps running across a reload if its identity and the
	// contents of its files stay the same.
	Identity() string
	// Files returns the paths of the plugin's files, if it has any. The first is the code.
	Files() []string
	// MaxFileBytes returns the limit on the size of each file, or 0 for no limit.
	MaxFileBytes() int64
	// Start returns a runtime that is ready for calls.
	Start(Setting) (Runtime, error)
}

// Bundle is a Config whose code is more than its first file.
type Bundle interface {
	// CodeDigest returns the digest of all the code, which is what sha256 pins.
	CodeDigest() (resource.Digest, error)
}

// Setting is what a runtime is started with.
type Setting struct {
	// Starting ends if nobody waits for the start any more. It has no effect on a runtime that has started.
	Starting context.Context
	// Code is the digest of the plugin's code, or zero if the plugin has no files. If Pinned is set, no other code may be run.
	Code   resource.Digest
	Pinned bool
	// CacheDir is where compiled code may be kept; empty for nowhere.
	CacheDir string
	Log      *Log
	// Restarted must be called for each instance of the plugin that has to be replaced.
	Restarted func()
}

// Runtime runs one plugin. It is safe for concurrent use.
type Runtime interface {
	// Description returns the text that the plugin describes itself with.
	Description() []byte
	// Call sends x's batch, and passes the reply to x.Read. It returns by the deadline, whatever the plugin does.
	Call(ctx context.Context, deadline time.Time, x abi.Exchange) error
	// Close ends the plugin. It is called only when no call is under way.
	Close() error
}

var (
	// ErrTimeout is a call that did not end by its deadline.
	ErrTimeout error = tracing.Timeout("the plugin ran out of time")
	// ErrBusy is a call that found no instance free in time.
	ErrBusy = errors.New("all the instances of the plugin were busy")
	// ErrCallFailed is a call that a process answered with a protocol error, as for an uncaught exception.
	ErrCallFailed = errors.New("the plugin's process failed the call")
	// ErrRestarting is a call that came while the plugin had no process.
	ErrRestarting = errors.New("the plugin's process is being restarted")
	// ErrNotStarted is a failure to start that a retry may fix, with no change to any file.
	ErrNotStarted = errors.New("it did not start")
)
