// Package request runs one request against a plan. It schedules the reads, merges the candidates and takes them through
// the scene's steps, all on the caller's goroutine.
//
// A source has settled once it has its value, is absent or has failed. A gate is the `when` conditions of an entry or
// step, with the sources that it needs. The gate is closed if a condition is false.
package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// Input is what a caller asks for: the scene, the params, and how to run the request.
type Input struct {
	Scene  *plan.Scene // nil for a request that only works out a source's keys or value
	Params map[string]any
	Limit  int // the length of the page; 0 for the scene's limit
	Seed   uint64
	Now    time.Time // the time that expressions see; zero for the present
	// Cursor is the Next of the previous page of a feed. The seed in a cursor replaces Seed.
	Cursor string
	// Format is the form of the result's items. If they are JSON, it is appended to Buffer.
	Format Format
	Buffer []byte

	// Arms forces the request into an arm of each experiment that it names.
	Arms map[string]string
	// Assumed gives values to text sources, which are then neither read nor computed.
	Assumed map[*plan.Source]string
	// Lists, unless it is nil, is asked for each key before the stores are. It returns a list that the caller holds in
	// memory, or else nil. A list with no entries is absent. The request may index the list.
	Lists func(s *plan.Source, keyPart string) *value.List
	// Candidates, unless it is nil, has the scene order these items and no others. Each has the score that the recall gives
	// it, or else 0. The scene's pins are left out.
	Candidates []string
	// BuiltModels has the models that `recod build` has trained. A runner supplies its own if this is nil.
	BuiltModels frame.BuiltModels
	// SamplePage asks for the features of the page's items, in Result.Samples. It has those of each model whose examples come
	// from the scene. It cannot go with an Observer.
	SamplePage bool
	// SampleOf, unless it is nil, asks instead for the features of all the items that come to the step of this model.
	SampleOf *plan.Model
	// IgnoreTimeouts replaces the rules' timeouts by a long timeout, for tools whose answer must not depend on
	// how busy the machine is.
	IgnoreTimeouts bool
	// Observer, unless it is nil, follows the request's work.
	Observer Observer
}

// ignoredTimeout is the timeout of a request that ignores those of the rules.
const ignoredTimeout = 30 * time.Second

// Failure is a source, step or other part of a scene that failed, with the cause.
type Failure struct {
	Name string
	Err  error
}

func (f *Failure) Error() string { return f.Name + ": " + f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// IsFailure reports whether err is or wraps a *Failure.
func IsFailure(err error) bool {
	_, ok := errors.AsType[*Failure](err)
	return ok
}

// SkippedError is the cause in a Failure when a whole step was skipped, rather than some items dropped.
type SkippedError struct{ error }

func (e SkippedError) Unwrap() error { return e.error }

// Request is the state of one request. Requests are pooled, so nothing that points into a Request or its arena may be kept
// after Release.
type Request struct {
	ctx       context.Context
	plan      *plan.Plan
	reader    *tier.Reader
	scene     *plan.Scene
	limit     int
	params    []value.Value // by index in the plan
	assumed   map[*plan.Source]string
	heldLists func(*plan.Source, string) *value.List
	allowance memory.Allowance
	arena     value.Arena
	// keptBytes is the memory that the arena has kept from earlier requests.
	keptBytes int
	machine   expression.Machine
	ownReads  tier.Reads
	reads     *tier.Reads // ownReads, or those of the page that the request is a row of
	schedule

	never                []*value.List // the value of each `never` expression
	elementLists         []*value.List // reused for the lists of each source that has `each`
	given                *value.List   // Input.Candidates; nil for an ordinary request
	main, fallback, pins pass
	top                  view                // the view for expressions that are evaluated once per request
	call                 frame.Call          // reused for each step
	results              []expression.Result // reused for each step's inputs

	hasParams bool // the caller gave at least one param
	feed      feed
	page      []slot
	rows      []Row
	format    Format
	json      []byte // the caller's buffer, up to where this request's items go
	// answerBytes is the memory that the page and its explanation will take as Go values and as JSON.
	answerBytes int
	textBytes   int // the total length of the page's ids and text fields

	// composer is set if the scene's rows are scenes, and for the requests of those rows. row and title are set only for the latter.
	composer *composer
	row      *row
	title    string

	builtModels frame.BuiltModels
	sampleOf    *plan.Model

	observer Observer // nil for an ordinary request
	// rankAll has the last step rank every item, and not only enough for the page, so that each can be explained.
	rankAll bool

	degraded  []Failure
	undecided []Drops
	err       error // the first error that ended the request
}

var pool = sync.Pool{New: func() any { return new(Request) }}

// New checks an input, and returns a request that the caller must release. It reads nothing.
func New(p *plan.Plan, reader *tier.Reader, in Input) (*Request, error) {
	r := newRequest(p, reader, in.Scene)
	r.limit = in.Limit
	r.format = in.Format
	if in.Format != AsItems {
		r.json = beginPage(in.Buffer)
	}
	r.ignoreTimeouts = in.IgnoreTimeouts
	r.observer = in.Observer
	if in.SamplePage || in.SampleOf != nil {
		r.observer = &sampler{Request: r}
	}
	r.sampleOf = in.SampleOf
	r.builtModels = in.BuiltModels
	r.heldLists = in.Lists
	r.reads = &r.ownReads
	r.reads.Begin(reader, &r.arena)
	r.started = time.Now()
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

func newRequest(p *plan.Plan, reader *tier.Reader, scene *plan.Scene) *Request {
	r := pool.Get().(*Request)
	r.plan = p
	r.reader = reader
	r.scene = scene
	r.top = view{request: r}
	r.openAllowance(reader.Memory())
	r.machine.Arena = &r.arena
	return r
}

// Release ends the request, and returns it to the pool.
func (r *Request) Release() {
	// A pooled request keeps its arena's chunks, and through them the values that it last read.
	const maxKept = 8 << 20
	if r.isPageOfRows() {
		r.composer.release()
	}
	r.ownReads.End(r.timeout)
	r.reads = nil
	r.composer = nil
	r.row = nil
	r.ctx = nil
	r.plan = nil
	r.reader = nil
	r.scene = nil
	r.err = nil
	r.degraded = nil
	r.assumed = nil
	r.heldLists = nil
	r.builtModels = nil
	r.sampleOf = nil
	r.call = frame.Call{}
	r.feed = feed{}
	r.page = r.page[:0]
	r.rows = nil
	r.format = AsItems
	r.json = nil
	r.observer = nil
	r.rankAll = false
	r.undecided = nil
	r.answerBytes = 0
	r.textBytes = 0
	r.keptBytes = r.arena.Reset()
	if r.allowance.Empty() <= maxKept {
		pool.Put(r)
	}
}

// isPageOfRows reports whether the request is making a page whose rows are scenes.
func (r *Request) isPageOfRows() bool { return r.composer != nil && r.row == nil }

// degrade records that the page does without the named part. Only the first cause for each name is kept.
func (r *Request) degrade(name string, err error) {
	if !slices.ContainsFunc(r.degraded, func(f Failure) bool { return f.Name == name }) {
		r.degraded = append(r.degraded, Failure{name, err})
	}
}

// abort ends the request with err, unless it has already ended.
func (r *Request) abort(err error) {
	if r.err == nil {
		r.err = err
	}
}

// evalOnce evaluates an expression that has one value for the whole request.
func (r *Request) evalOnce(e *plan.Expr, need expression.Need) (value.Value, error) {
	v, faults := r.machine.EvalOnce(e.Program, &r.top, need)
	return v, faultError(&faults, 0, e.Text)
}

// faultError returns why a row has no result, or nil if it has one.
func faultError(faults *expression.Faults, row int32, text string) error {
	switch faults.Fault(row) {
	case expression.Undecided:
		return errNeedsFailed
	case expression.Erred:
		return fmt.Errorf("%s: %w", text, faults.Err)
	}
	return nil
}

// resize returns s with n zero elements, reusing its memory.
func resize[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }
