// Package request runs one request against a plan: it schedules the reads, merges the candidates
// and takes them through the scene's steps, all on the caller's goroutine.
package request

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// Input is what a caller asks for.
type Input struct {
	Params map[string]any
	Limit  int // 0 for the scene's
	Seed   uint64
	Now    time.Time // zero for the present
	// IgnoreTimeouts replaces the rules' timeouts by a long one, for tools whose answer must not depend on
	// how busy the machine is.
	IgnoreTimeouts bool
	Assumed        []Assumption
}

// Assumption is a value for a text source, in place of whatever it would be read or computed from.
type Assumption struct {
	Source *plan.Source
	Text   string
}

const ignoredTimeout = 30 * time.Second

// Failure is a source, step or other part of a scene that did not work.
type Failure struct {
	Name string
	Err  error
}

func (f *Failure) Error() string { return f.Name + ": " + f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// SkippedError is the failure of a whole step.
type SkippedError struct{ error }

func (e SkippedError) Unwrap() error { return e.error }

// Request is the state of one request. It is reused, so nothing of it may be kept past Release.
type Request struct {
	ctx       context.Context
	plan      *plan.Plan
	scene     *plan.Scene
	limit     int
	params    []value.Value
	assumed   []Assumption
	allowance memory.Allowance
	arena     value.Arena
	// keptBytes is what the arena has kept from earlier requests.
	keptBytes int
	machine   expression.Machine
	reads     tier.Reads
	schedule

	never                []*value.List
	main, fallback, pins pass
	top                  view // for what is evaluated once per request
	call                 frame.Call
	results              []expression.Result

	hasParams bool
	feed      feed
	page      []slot
	rows      []Row
	// answerBytes is the memory that the page and its explanation will take as Go values and as JSON.
	answerBytes int
	textBytes   int // of the page's ids and texts

	tracer    *tracer
	meter     *Meter
	degraded  []Failure
	undecided []Drops
	err       error // ends the request
}

var pool = sync.Pool{New: func() any { return new(Request) }}

// New returns a request with its params checked.
func New(p *plan.Plan, reader *tier.Reader, in Input) (*Request, error) {
	r := pool.Get().(*Request)
	r.plan, r.limit, r.top, r.ignoreTimeouts = p, in.Limit, view{request: r}, in.IgnoreTimeouts
	r.assumed = in.Assumed
	r.openAllowance(reader.Memory())
	r.reads.Begin(reader, &r.arena)
	r.started = time.Now()
	r.machine.Arena = &r.arena
	r.machine.Seed = in.Seed
	r.machine.Now = in.Now
	if in.Now.IsZero() {
		r.machine.Now = r.started
	}
	if err := r.bind(in); err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// Release ends the request.
func (r *Request) Release() {
	const mostKept = 8 << 20 // one huge request must not set the size of every pooled arena
	r.reads.End(r.timeout)
	r.ctx = nil
	r.plan = nil
	r.scene = nil
	r.err = nil
	r.degraded = nil
	r.call = frame.Call{}
	r.feed = feed{}
	r.page = r.page[:0]
	r.rows = nil
	r.tracer = nil
	r.meter = nil
	r.undecided = r.undecided[:0]
	r.answerBytes = 0
	r.keptBytes = r.arena.Reset()
	if r.allowance.Empty() <= mostKept {
		pool.Put(r)
	}
}

// Elapsed returns the time since the request began.
func (r *Request) Elapsed() time.Duration { return time.Since(r.started) }

// Degraded returns what the request went on without, by name.
func (r *Request) Degraded() []Failure {
	slices.SortFunc(r.degraded, func(a, b Failure) int { return strings.Compare(a.Name, b.Name) })
	return r.degraded
}

func (r *Request) degrade(name string, err error) {
	if !slices.ContainsFunc(r.degraded, func(f Failure) bool { return f.Name == name }) {
		r.degraded = append(r.degraded, Failure{name, err})
	}
}

func (r *Request) abort(err error) {
	if r.err == nil {
		r.err = err
	}
}

// evalOnce evaluates an expression that is about the whole request.
func (r *Request) evalOnce(e *plan.Expr, need expression.Need) (value.Value, error) {
	result := r.machine.Eval(e.Program, &r.top, 1, expression.OneRow, need)
	return result.At(0), faultError(&result, 0, e.Text)
}

// faultError returns why a row has no result, or nil if it has one.
func faultError(result *expression.Result, row int32, text string) error {
	switch result.Fault(row) {
	case expression.Undecided:
		return errNeedsFailed
	case expression.Erred:
		return fmt.Errorf("%s: %w", text, result.Err)
	}
	return nil
}

// resize returns s with n zero elements, reusing its memory.
func resize[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }
