package request

import "github.com/recod/recod/rules/plan"

// Observer follows the work of a request. Its methods are called on the request's goroutine, and must not
// keep their arguments after the request is released. A request with no observer pays only for nil checks.
type Observer interface {
	// Enter is called when a span of work begins. Spans nest.
	Enter(Span)
	// Leave is called when the innermost span ends, unless the request has run out of memory.
	// For a StagePart, err is why the stage was skipped. Otherwise it is nil.
	Leave(span Span, err error)
	// Note is called when something happens that takes no time.
	Note(Event)
}

// Part is a kind of work that a request does.
type Part int

// The parts of a request.
const (
	SourcePart      Part = iota // computing a source, or starting or finishing its read
	WaitPart                    // waiting for stores
	WhenPart                    // evaluating the `when` of an entry or step
	NeverPart                   // evaluating the `never` lists
	MergePart                   // merging a pass's entries, and removing the ids that may not be served
	OnlyPart                    // applying `only` to a pass
	ConditionPart               // applying one condition of `only`, inside OnlyPart
	PinsPart                    // choosing the pinned items
	WithoutPinsPart             // removing the pinned items from a pass
	StagePart                   // running a stage on a pass
	PagePart                    // cutting a pass to the room that is left on the page
	FieldsPart                  // evaluating the page's rows and fields
	CursorPart                  // making the next page's cursor
	AnswerPart                  // copying the page out of the request

	Parts // the number of parts
)

// Span is a stretch of a request's work.
type Span struct {
	Part Part
	// Index says which source of the plan, or which stage or `only` condition of the scene, the span is for.
	Index int
	// Stage is set for a StagePart. On a page of rows, it belongs to the scene of a row.
	Stage *plan.Stage

	pass *pass // nil for a part that does not work on candidates
}

// Items returns how many candidates the span's pass has now, or 0 if the span has no pass.
func (s Span) Items() int {
	if s.pass == nil {
		return 0
	}
	return len(s.pass.Rows())
}

// Merged returns how many ids a pass's entries brought, and how many were distinct. It is for a MergePart that has ended.
func (s Span) Merged() (brought, distinct int) {
	for _, list := range s.pass.lists {
		brought += list.Len()
	}
	return brought, s.pass.Size()
}

// EventKind says what an Event reports.
type EventKind int

// The kinds of event. The comments name the fields that each kind sets.
const (
	ReadStarted   EventKind = iota // Source, task, keyParts, rows: the source's keys are about to be looked up
	readWaits                      // Source, task: the request has to wait for some of the keys
	keyAnswered                    // Source, task, row, Tier: not sent for a key that is fresh in the local cache
	ReadEnded                      // Source, task: every key has been answered or given up on
	sourceSettled                  // Source, task: the source has its value, or has failed
	passMerged                     // pass: the ids that may not be served are still in the pass
	stageClosed                    // pass, stage: the stage's `when` is false, so it does not run
	itemUndecided                  // pass, row: the item is about to be dropped, because a condition cannot decide it
)

// Event is something that happens during a request. Its unexported fields are for the tracer.
type Event struct {
	Kind   EventKind
	Source *plan.Source
	// Tier names the store or Bloom filter that answered a key. It is "" while the key is still being read.
	Tier string

	task     *task
	keyParts []string // by row
	rows     []int32
	row      int32
	pass     *pass
	stage    *plan.Stage
}

func (r *Request) enter(span Span) {
	if r.observer != nil {
		r.observer.Enter(span)
	}
}

func (r *Request) leave(span Span, err error) {
	if r.observer != nil {
		r.observer.Leave(span, err)
	}
}

func sourceSpan(s *plan.Source) Span { return Span{Part: SourcePart, Index: s.Index} }

// noteKeyAnswered sends a keyAnswered event to the observer, which must not be nil.
func (r *Request) noteKeyAnswered(t *task, row int32, tier string) {
	r.observer.Note(Event{Kind: keyAnswered, Source: t.source, task: t, row: row, Tier: tier})
}
