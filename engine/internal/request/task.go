package request

import (
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// phase is how far a task has got.
type phase uint8

const (
	waiting phase = iota // for the sources that it depends on
	reading
	settled
)

// task is the evaluation of one source. It has a row for each item if the source is per item, a row for each element if
// the source has `each`, and otherwise a single row.
type task struct {
	phase    phase
	admitted bool // the source's request-wide `when` is true
	polled   int  // the last round of the scheduler that polled the task

	source *plan.Source
	view   view
	size   int           // the length of the slices that are indexed by row
	rows   []int32       // the rows to evaluate
	cells  []*value.Cell // by row; a settled `each` source has only its merged list, in row 0
	failed []bool        // by row; nil if no row has failed
	err    error         // why the first row failed
	// guessed marks the rows whose key, value or `when` used the default of a missing value. It is nil if no row did, or if no
	// condition needs to know.
	guessed []bool

	// unwritten has, by row, the node's sums for a counter that storage may lack. It is nil if there are none.
	unwritten []any

	// shared has, by row, the reads that the rows of a page share. It is nil for any other request.
	shared []*sharedRead

	// user is set by the task of an experiment.
	user plan.UserHash

	pending  int       // how many keys have not arrived
	deadline time.Time // when the request stops waiting for the pending keys
}

// note records why a row failed. A root cause replaces errNeedsFailed.
func (t *task) note(err error) {
	if err != nil && (t.err == nil || errors.Is(t.err, errNeedsFailed)) {
		t.err = err
	}
}

// allocateRows sets a task's rows, and allocates a cell for each.
func (r *Request) allocateRows(t *task) {
	t.size = 1
	t.rows = expression.OneRow
	if p := t.view.pass; p != nil {
		t.size = p.Size()
		t.rows = r.arena.CopyOf(p.Rows()) // a copy, because steps go on dropping rows during the read
	} else if elements := t.view.elements; elements != nil {
		t.size = elements.Len()
		t.rows = r.arena.Sequence(elements.Len())
	}
	t.cells = r.arena.Cells(t.size)
}

// settleUnread settles a task without reading. Every row is absent if err is nil, and failed otherwise.
func (r *Request) settleUnread(t *task, err error) {
	t.view.elements = nil
	r.allocateRows(t)
	cell := t.source.Schema.Absent
	t.err = err
	if err != nil {
		cell = t.source.Schema.Failed
	}
	for _, row := range t.rows {
		t.cells[row] = cell
	}
	r.settle(t)
}

// assume settles a task with the value that the caller gave for its source, and reports whether the caller gave a value.
func (r *Request) assume(t *task) bool {
	if r.assumed == nil {
		return false
	}
	text, ok := r.assumed[t.source]
	if !ok {
		return false
	}
	r.allocateRows(t)
	t.admitted = true
	t.cells[0] = r.arena.NewCell(value.Value{Text: text})
	r.settle(t)
	return true
}

// start computes a source, or begins to read it. The sources that it depends on must have settled.
func (r *Request) start(t *task) {
	s := t.source
	rows, err := r.admit(t)
	if err == nil && s.Each != nil {
		err = r.reads.AwaitTurn(r.ctx, s, len(rows), r.readDeadline(s), r.timeout)
	}
	if err != nil {
		r.settleUnread(t, err)
		return
	}
	switch {
	case s.Stored():
		r.startReading(t, rows)
	case s.Search() != nil:
		r.search(t)
	default:
		r.compute(t, rows)
	}
}

// startReading looks up the keys of some of a task's rows, and starts the reads of those that the local cache lacks.
func (r *Request) startReading(t *task, rows []int32) {
	s := t.source
	keys, rows := r.keysOf(t, rows)
	if r.heldLists != nil {
		rows = r.withoutHeld(t, rows, keys.Texts())
	}
	if r.observer != nil {
		r.observer.Note(Event{Kind: ReadStarted, Source: s, task: t, keyParts: keys.Texts(), rows: rows})
	}
	if r.composer != nil {
		r.startShared(t, keys, rows)
	} else {
		r.lookUp(t, r.taskIndex(s, t.view.pass), keys, rows)
	}
	if t.pending == 0 {
		r.finishReading(t)
		return
	}
	t.phase = reading
	t.deadline = r.readDeadline(s)
	r.reading = append(r.reading, t)
	if r.observer != nil {
		r.observer.Note(Event{Kind: readWaits, Source: s, task: t})
	}
}

// keysOf returns the key parts of some of a task's rows, and the rows for which they could be worked out.
func (r *Request) keysOf(t *task, rows []int32) (*value.Keys, []int32) {
	key := t.source.Key
	if len(key.Placeholders) == 1 && key.Placeholders[0].Is(plan.ItemID) { // The pass's ids have their hashes or numbers already.
		return t.view.pass.IDs, rows
	}
	for _, placeholder := range key.Placeholders {
		r.markGuessedRows(t, placeholder, rows)
	}
	keyParts := r.machine.KeyParts(key, &t.view, t.size, rows)
	rows = r.withoutFaults(t, rows, &keyParts, key.Text)
	return r.arena.KeysOf(keyParts.Texts, rows), rows
}

// lookUp asks the tiers for the keys of some of a task's rows. Those that have to be read will arrive with the given number.
func (r *Request) lookUp(t *task, number int, keys *value.Keys, rows []int32) {
	if t.source.Schema.HasCounters() {
		t.unwritten = r.reads.Unwritten(t.source, keys, rows)
	}
	var answered func(row int32, tier string)
	if r.observer != nil {
		if storage, bypassesCaches := r.observer.(*storageReads); bypassesCaches {
			storage.fill(t, keys.Texts(), rows)
			return
		}
		answered = func(row int32, tier string) { r.noteKeyAnswered(t, row, tier) }
	}
	var err error
	t.pending, err = r.reads.Start(t.source, number, keys, rows, t.cells, answered)
	t.note(err)
}

// withoutHeld gives the rows whose lists the caller holds their cells, and returns the other rows.
func (r *Request) withoutHeld(t *task, rows []int32, keyParts []string) []int32 {
	others := r.arena.Ints(len(rows))[:0]
	for _, row := range rows {
		list := r.heldLists(t.source, keyParts[row])
		switch {
		case list == nil:
			others = append(others, row)
		case list.Len() == 0:
			t.cells[row] = t.source.Schema.Absent
		default:
			t.cells[row] = r.arena.NewCell(value.Value{Ref: list})
		}
	}
	return others
}

// admit allocates a task's rows, and returns the rows for which the source's `when` is true.
func (r *Request) admit(t *task) ([]int32, error) {
	s := t.source
	if s.Each != nil {
		r.markGuessedRows(t, s.Each.Program, nil)
		elements, err := r.evalOnce(s.Each, expression.NeedReads)
		if err != nil {
			return nil, err
		}
		if n := elements.List().Len(); n > limit.EachElements {
			return nil, fmt.Errorf("the list in `each` has %d elements, and the limit is %d: cut the list with take", n, limit.EachElements)
		}
		t.view.elements = elements.List()
	}
	r.allocateRows(t)
	if s.When == nil || s.RequestWhen() != nil {
		return t.rows, nil
	}
	r.markGuessedRows(t, s.When.Program, t.rows)
	holds := r.machine.Eval(s.When.Program, &t.view, t.size, t.rows, expression.NeedReads)
	admitted := r.arena.Ints(len(t.rows))[:0]
	for _, row := range r.withoutFaults(t, t.rows, &holds, s.When.Text) {
		t.cells[row] = s.Schema.Absent
		if holds.Nums[row] != 0 {
			admitted = append(admitted, row)
		}
	}
	return admitted, nil
}

// withoutFaults fails the rows at which an expression has no result, and returns the other rows.
func (r *Request) withoutFaults(t *task, rows []int32, result *expression.Result, text string) []int32 {
	if result.ByRow == nil {
		return rows
	}
	faultless := r.arena.Ints(len(rows))[:0]
	for _, row := range rows {
		if result.ByRow[row] == expression.OK {
			faultless = append(faultless, row)
			continue
		}
		t.cells[row] = t.source.Schema.Failed
		if t.err == nil {
			t.err = faultError(&result.Faults, row, text)
		}
	}
	return faultless
}

// finishReading settles a task whose keys have all arrived, or whose deadline has passed.
func (r *Request) finishReading(t *task) {
	if t.pending > 0 {
		t.note(errTimeout)
		for _, row := range t.rows {
			if t.cells[row] == nil {
				t.cells[row] = t.source.Schema.Failed
			}
		}
	}
	if s := t.source; s.Schema.HasCounters() {
		onlyScores := !s.Enumerated && s.Each == nil && !r.rankAll // An explanation lists the counts.
		r.reads.Count(s, t.unwritten, t.rows, t.cells, r.machine.Now, onlyScores)
	}
	if r.observer != nil {
		r.observer.Note(Event{Kind: ReadEnded, Source: t.source, task: t})
	}
	if t.source.Each == nil {
		r.failIfMissing(t)
		r.settle(t)
		return
	}
	merged, err := r.mergeElements(t)
	if merged == nil {
		r.settleUnread(t, err)
		return
	}
	t.rows = expression.OneRow
	t.cells[0] = r.arena.NewCell(value.Value{Ref: merged})
	r.settle(t)
}

// failIfMissing turns the absence of a source that must exist into a failure.
func (r *Request) failIfMissing(t *task) {
	s := t.source
	if r.scene == nil || !r.scene.SourceUses[s.Index].MustExist || t.cells[0].State != value.Absent {
		return
	}
	t.cells[0] = s.Schema.Failed
	t.note(fmt.Errorf("storage has no key %q, and this list must exist: "+
		"load %s, even if it is empty, or give it optional: true", s.Key.Text, s.Name))
}

// settle marks a task as settled. If the task failed, settle degrades the page, or ends the request if the scene cannot do
// without the source.
func (r *Request) settle(t *task) {
	t.phase = settled
	r.findCause(t)
	if r.observer != nil {
		r.observer.Note(Event{Kind: sourceSettled, Source: t.source, task: t})
	}
	if t.err == nil {
		return
	}
	t.failed = r.arena.Flags(t.size)
	for _, row := range t.rows {
		t.failed[row] = t.cells[row].State == value.Failed
	}
	if r.scene != nil && r.scene.SourceUses[t.source.Index].Essential {
		r.abort(&Failure{t.source.Name, t.err})
	}
	r.degrade(t.source.Name, t.err)
}

// findCause replaces a task's errNeedsFailed by the failure of the source that the task depends on.
func (r *Request) findCause(t *task) {
	if t.err == nil || !errors.Is(t.err, errNeedsFailed) {
		return
	}
	needs := t.source.Needs
	if gate := t.source.RequestWhen(); gate != nil && !t.admitted {
		needs = gate.Sources
	}
	for _, s := range needs {
		if cause := r.task(s, t.view.pass).err; cause != nil {
			if _, traced := errors.AsType[*Failure](cause); !traced {
				cause = fmt.Errorf("it needs %w", &Failure{s.Name, cause})
			}
			t.err = cause
			return
		}
	}
}

// compute settles a source that reads no store.
func (r *Request) compute(t *task, rows []int32) {
	s := t.source
	input := s.Computation.Input
	r.checkNeverInput(s, input)
	r.markGuessedRows(t, input.Program, rows)
	inputs := r.machine.Eval(input.Program, &t.view, t.size, rows, expression.NeedReads)
	for _, row := range r.withoutFaults(t, rows, &inputs, input.Text) {
		if s.Experiment != nil {
			t.cells[row] = r.assign(t, inputs.At(row), inputs.Type)
			continue
		}
		t.cells[row] = s.Schema.Absent
		if computed := s.Computation.Compute(&r.arena, inputs.At(row), inputs.Type); !computed.Nil {
			t.cells[row] = r.arena.NewCell(computed)
		}
	}
	r.settle(t)
}
