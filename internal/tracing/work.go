package tracing

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/recod/recod/internal/memory"
)

// Kind is a kind of work that gets a span.
type Kind uint8

// The kinds of work. The last three are calls to a store.
const (
	Source Kind = iota // waiting for the keys of a source that the local cache lacks
	Search             // searching a vector index
	Merge              // merging the recalled lists
	Only               // applying a scene's `only`
	Step
	Row // making one row of a page whose rows are scenes
	Read
	Write
	Scan
)

func (k Kind) isStoreCall() bool { return k >= Read }

// kinds has what each Kind is called, and what its Work's Name, In and Out are called. A kind has no use for those that are empty.
var kinds = [...]struct {
	name    string
	subject attribute.Key
	in, out string
}{
	Source: {"source", "recod.source", "keys.asked", ""},
	Search: {"search", "recod.source", "", ""},
	Merge:  {"merge", "", "", "items.out"},
	Only:   {"only", "", "items.in", "items.out"},
	Step:   {"step", "recod.step", "items.in", "items.out"},
	Row:    {"row", "recod.scene", "", "items.out"},
	Read:   {"read", "recod.store", "keys.asked", "keys.found"},
	Write:  {"write", "recod.store", "", "keys.written"},
	Scan:   {"scan", "recod.store", "", "keys.found"},
}

// Work is the record of one span.
type Work struct {
	// Name is what the rules call the source, step, scene or store. System is a store's kind.
	Name, System string
	// Start is measured from the start of the request.
	Start, Took time.Duration
	// In and Out count keys or items. Shared counts the keys that other requests were already reading.
	In, Out, Shared int
	// Error is the type of the error that the work ended with, or "".
	Error string
	Kind  Kind
	Ended bool
}

// Title returns the name of the work's span, such as "step score".
func (w Work) Title() string {
	if w.Name == "" {
		return kinds[w.Kind].name
	}
	return kinds[w.Kind].name + " " + w.Name
}

// Counts yields the counts that apply to the work, by name.
func (w Work) Counts(yield func(name string, count int) bool) {
	kind := kinds[w.Kind]
	if kind.in != "" && !yield(kind.in, w.In) {
		return
	}
	if kind.out != "" && w.Ended && !yield(kind.out, w.Out) {
		return
	}
	if w.Shared > 0 {
		yield("keys.shared", w.Shared)
	}
}

// Timeout is an error that a span records as a timeout.
type Timeout string

func (t Timeout) Error() string { return string(t) }

// Timeout marks the error in the way that packages context and net mark theirs.
func (Timeout) Timeout() bool { return true }

type timeoutError interface {
	error
	Timeout() bool
}

// errorType returns the class of an error, as the attribute error.type has it, or "" for nil.
func errorType(err error) string {
	if err == nil {
		return ""
	}
	timeout, mayBeTimeout := errors.AsType[timeoutError](err)
	switch {
	case mayBeTimeout && timeout.Timeout():
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case memory.IsRefusal(err):
		return "memory"
	}
	return "failure"
}
