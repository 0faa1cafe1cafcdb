// Package host has what is the same for every plugin, whatever runs its code: its declaration,
// its life across reloads, its breaker and metrics, and its log.
package host

import (
	"context"
	"errors"
	"time"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// Kind is one way to run plugins.
type Kind struct {
	// Name is what messages call the kind, as in "a WASM plugin".
	Name string
	// Example is the shortest declaration of the kind, for hints.
	Example string
	// Options are the keys that a declaration of this kind may have. The first is the key that chooses the kind.
	Options   []spec.Option
	Configure func(spec.Options) Config
}

func (k Kind) key() string { return k.Options[0].Name }

// Config is everything needed to start a plugin.
type Config interface {
	// Identity spells the config. A plugin runs on across a reload for as long as that and the
	// contents of its files are the same.
	Identity() string
	// Files returns the paths of its files. The first is the code.
	Files() []string
	// MaxFileBytes is the limit on the size of each, or 0 for none.
	MaxFileBytes() int64
	// Start returns a runtime that is ready for calls.
	Start(Setting) (Runtime, error)
}

// Setting is what a runtime is started with.
type Setting struct {
	// Code is the digest of the code. If it is Pinned, no other code may be run.
	Code   resource.Digest
	Pinned bool
	// CacheDir is where compiled code may be kept; empty for nowhere.
	CacheDir string
	Log      *Log
	// Restarted is to be called for each instance of the plugin that has to be replaced.
	Restarted func()
}

// Runtime runs one plugin. It is safe for concurrent use.
type Runtime interface {
	// Description returns the text that the plugin describes itself with.
	Description() []byte
	// Call sends a batch and has the reply read. It returns by the deadline, whatever the plugin does.
	Call(ctx context.Context, deadline time.Time, x abi.Exchange) error
	// Close ends the plugin. No call is under way.
	Close() error
}

var (
	// ErrTimeout is a call that did not end by its deadline.
	ErrTimeout = errors.New("the plugin ran out of time")
	// ErrBusy is a call that found no instance free in time.
	ErrBusy = errors.New("all the instances of the plugin were busy")
	// ErrCallFailed is a call that a process ended with an error of its protocol, as for an uncaught exception.
	ErrCallFailed = errors.New("the plugin's process failed the call")
	// ErrRestarting is a call that came between two processes of the plugin.
	ErrRestarting = errors.New("the plugin's process is being restarted")
	// ErrNotStarted is a failure to start that may pass without a change to any file.
	ErrNotStarted = errors.New("it did not start")
)
