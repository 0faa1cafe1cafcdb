package request

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// tracer is the Observer that explains a request. It is in this package because it reads the request's private state.
type tracer struct {
	*Request
	account explain.Account
	byTask  map[*task]*tracedRead
	start   time.Time // Request.started moves when work is done off the clock, and this does not

	// The step that is running.
	before    []int32 // the pass's rows before the step, in order
	began     time.Time
	rule      string    // the text of the step's first expression
	state     ruleState // set only if there is a question
	undecided []int32   // the rows that the step could not decide

	scorings   []scoring
	tracedRows []tracedRow // if the scene's rows are scenes

	// question is the id or title that the caller asked about. If it is "", the fields below are not used.
	question      string
	droppingSteps []droppingStep
	// These are set once the page is made.
	item    string // the id that the question stands for
	storage *storageReads
}

// The memory that an explanation and its JSON take for each key that was read, and for each item that a step dropped or moved.
const bytesPerTracedKey, bytesPerTracedMove = 384, 128

// The names of the steps that leave candidates to another place in the feed or the page, and do not reject them.
const earlierPagesStep, rowsAboveStep, pinsStep, pageStep = "earlier pages", "rows above", "pins", "page"

type tracedRead struct {
	*explain.Read
	keyAt map[int32]int // the index in Keys, by the task's row
	// hasRows is set if the source's `each` and `when` left any row to make a key for.
	hasRows bool
}

// Explain makes a tracer the request's observer, and must come before Run. It returns a function to call after Run
// for the explanation. The explanation says what became of the item whose id or title is why, unless why is blank.
func (r *Request) Explain(why string) (finish func() *explain.Account) { return r.trace(why).finish }

func (r *Request) trace(why string) *tracer {
	if strings.TrimSpace(why) == "" {
		why = ""
	}
	t := &tracer{
		Request:  r,
		account:  explain.Account{Reads: []*explain.Read{}, Entries: []explain.Entry{}, Steps: []explain.Step{}},
		byTask:   map[*task]*tracedRead{},
		start:    r.started,
		question: why,
	}
	r.observer = t
	r.rankAll = true
	return t
}

func (t *tracer) finish() *explain.Account {
	t.describePage()
	if t.question != "" && t.err == nil {
		t.explainItem()
	}
	return new(t.account) // a copy, because a pointer into the tracer would keep the request alive
}

// describePage completes the account of a request that has ended, apart from the answer to the question.
func (t *tracer) describePage() *explain.Account {
	t.account.Took = t.now()
	t.machine.Deadline = time.Now().Add(ignoredTimeout) // The page is made, so its timeout does not apply to what follows.
	for task, read := range t.byTask {
		if task.phase != settled {
			read.End = t.account.Took
			read.Outcome = "still being read"
		}
		if task.view.pass != nil && len(task.rows) == 0 && !read.Failed { // A pass with no items needs nothing of a per-item source.
			t.account.Reads = slices.DeleteFunc(t.account.Reads, func(other *explain.Read) bool { return other == read.Read })
		}
	}
	if t.err == nil && !t.isPageOfRows() {
		t.account.Counters = t.counters()
		t.account.Models = t.modelScores()
		t.account.Earlier = t.feed.served
		t.account.End = t.whyFeedEnds()
		if len(t.fallback.page) > 0 {
			t.account.Fallback = t.fallbackIDs()
			t.account.FallbackReason = t.whyFallback()
		}
	}
	if t.err != nil { // The rows above a refused row have described items of a page that is not served.
		t.account.Counters = nil
		t.account.Models = nil
		t.account.Fallback = nil
		t.account.FallbackReason = ""
	}
	return &t.account
}

// Enter implements Observer. The tracer follows only the spans that can drop or move candidates.
func (t *tracer) Enter(span Span) {
	switch span.Part {
	case ConditionPart:
		t.beginStep(span.pass, t.scene.Only[span.Index])
	case StagePart:
		var rule []*plan.Expr
		for _, input := range ruleOf(t.scene.Stages[span.Index]) {
			rule = append(rule, input.Expr)
		}
		t.beginStep(span.pass, rule...)
	case WithoutPinsPart, PagePart:
		t.beginStep(span.pass)
	}
}

// ruleOf returns the inputs by which an explanation describes a stage. A model's features are shown with its scores instead.
func ruleOf(stage *plan.Stage) []plan.Input {
	if stage.Model != nil {
		return nil
	}
	return stage.Inputs
}

// Leave implements Observer.
func (t *tracer) Leave(span Span, err error) {
	switch span.Part {
	case ConditionPart:
		t.endStep(span.pass, t.scene.OnlyGate.Name, t.scene.Only[span.Index].Place)
	case StagePart:
		stage := t.scene.Stages[span.Index]
		t.endStep(span.pass, stage.Name, stage.Place)
		if err != nil {
			t.account.Steps[len(t.account.Steps)-1].Skipped = err.Error()
		} else if stage.Model != nil {
			t.noteScoring(span.pass, span.Index, stage.Model)
		}
	case WithoutPinsPart:
		t.endStep(span.pass, pinsStep, t.scene.Pins[0].Place)
	case PagePart:
		t.endStep(span.pass, pageStep, "")
	}
}

// Note implements Observer.
func (t *tracer) Note(e Event) {
	switch e.Kind {
	case ReadStarted:
		t.readStarted(e.task, e.keyParts, e.rows)
	case keyAnswered:
		t.keyAnswered(e.task, e.row, e.Tier)
	case ReadEnded:
		t.readEnded(e.task)
	case sourceSettled:
		t.sourceSettled(e.task)
	case passMerged:
		t.passMerged(e.pass)
	case stageClosed:
		t.stageClosed(e.pass, e.stage)
	case itemUndecided:
		t.undecided = append(t.undecided, e.row)
	}
}

func milliseconds(d time.Duration) explain.Milliseconds {
	return explain.Milliseconds(d.Microseconds()) / 1000
}

func (t *tracer) now() explain.Milliseconds { return milliseconds(time.Since(t.start)) }

func (p *pass) name() string {
	return [...]string{mainPass: "recall", fallbackPass: "fallback", pinsPass: "pins"}[p.number]
}

// read returns the record of a task's read, and starts the record if there is none.
func (t *tracer) read(of *task) *tracedRead {
	if t.byTask[of] == nil {
		read := &explain.Read{Source: of.source.Name, Start: t.now()}
		if of.view.pass != nil {
			read.Pass = of.view.pass.name()
		}
		t.byTask[of] = &tracedRead{Read: read, keyAt: map[int32]int{}}
		t.account.Reads = append(t.account.Reads, read)
	}
	return t.byTask[of]
}

// readStarted records a task's keys. Each key counts as answered by the local cache until keyAnswered says otherwise.
func (t *tracer) readStarted(of *task, keyParts []string, rows []int32) {
	read := t.read(of)
	read.hasRows = len(rows) > 0
	for _, row := range rows {
		if keyParts[row] == "" {
			continue
		}
		t.chargeAnswer(bytesPerTracedKey + copiesOfText*len(keyParts[row]))
		key := explain.Key{Key: strings.Clone(of.source.Key.Key(keyParts[row])), State: "failed", At: read.Start}
		if cache := of.source.LocalCache; cache != nil {
			key.Tier = cache.Store.Name
		}
		read.keyAt[row] = len(read.Keys)
		read.Keys = append(read.Keys, key)
	}
}

func (t *tracer) keyAnswered(of *task, row int32, tier string) {
	read := t.byTask[of]
	key := &read.Keys[read.keyAt[row]]
	key.Tier = tier
	if of.phase == reading { // the request had to wait for the key
		key.At = t.now()
	}
}

// readEnded records the state of each key, before an `each` source merges its keys' values.
func (t *tracer) readEnded(of *task) {
	for row, at := range t.byTask[of].keyAt {
		t.byTask[of].Keys[at].State = [...]string{value.Absent: "absent", value.Found: "found", value.Failed: "failed"}[of.cells[row].State]
	}
}

func (t *tracer) sourceSettled(of *task) {
	read := t.read(of)
	read.End = t.now()
	read.Outcome = outcome(of, read)
	read.Failed = of.err != nil
	t.timeSharedReads(of, read)
}

// outcome says in words how a settled task came out.
func outcome(t *task, read *tracedRead) string {
	s := t.source
	unread := whyUnread(t, read)
	switch {
	case t.err != nil:
		return "failed: " + t.err.Error()
	case unread != "":
		return "not read: " + unread
	case s.PerItem:
		found := slices.DeleteFunc(slices.Clone(t.rows), func(row int32) bool { return t.cells[row].State != value.Found })
		return fmt.Sprintf("found for %d of %s", len(found), english.Plural(len(t.rows), "item", ""))
	case t.cells[0].State == value.Absent:
		return "absent"
	case s.Schema.HasCounters():
		return formatCounts(s.Schema, t.cells[0])
	case s.Schema.Type == value.RecordType:
		return "found"
	}
	return formatValue(t.cells[0].Value(), s.Schema.Type)
}

// whyUnread says why a source was not read, or returns "" if it was read.
func whyUnread(t *task, read *tracedRead) string {
	s := t.source
	hasRowWhen := s.When != nil && s.RequestWhen() == nil
	switch {
	case s.RequestWhen() != nil && !t.admitted:
		return "its when (" + s.When.Text + ") is false"
	case !s.Stored() || len(read.Keys) > 0:
		return ""
	case read.hasRows:
		return "a placeholder in its key has no value"
	case s.Each == nil:
		return "its when is false for every item"
	case hasRowWhen:
		return "its each has no element for which its when is true"
	}
	return "its each is empty"
}

// passMerged records a pass's entries. It then removes the ids that may not be served, one reason at a time, so that
// each reason is a step of the explanation. The request's own check still follows, so an explanation cannot let an id through.
func (t *tracer) passMerged(p *pass) {
	merge := explain.Step{Pass: p.name(), Name: "merge", Merges: true, Out: p.Size(), Duplicates: p.duplicates()}
	for i, entry := range p.entries {
		merge.In += p.lists[i].Len()
		t.account.Entries = append(t.account.Entries, explain.Entry{Pass: p.name(), Name: entry.Name, Items: p.lists[i].Len(), Skipped: t.gates[entry.Index].closed})
	}
	t.account.Steps = append(t.account.Steps, merge)
	remove := func(name, rule, place string, barred func(row int32) bool) {
		t.beginStep(p)
		t.rule = rule
		p.Keep(func(row int32) bool { return !barred(row) })
		t.endStep(p, name, place)
	}
	for i, never := range t.never {
		ids := map[string]bool{}
		for _, e := range never.Entries() {
			ids[e.ID] = true
		}
		remove("never", t.scene.Never[i].Text, t.scene.Never[i].Place, func(row int32) bool { return ids[p.IDs.Text(row)] })
	}
	if t.feed.cursor != nil {
		remove(earlierPagesStep, "", "", func(row int32) bool { return t.feed.cursor.Has(p.IDs.Text(row)) })
	}
	if t.row != nil && t.composer.taken.Len() > 0 {
		remove(rowsAboveStep, "", "", func(row int32) bool { return t.composer.taken.Find(p.IDs.Text(row), p.IDs.Hash(row)) >= 0 })
	}
	if len(t.main.page) > 0 {
		remove("on the page", "", "", func(row int32) bool {
			return slices.ContainsFunc(t.main.page, func(placed int32) bool { return t.main.IDs.Text(placed) == p.IDs.Text(row) })
		})
	}
	if slices.ContainsFunc(p.Scores, func(x float64) bool { return !value.Finite(x) }) {
		remove("merge", errNotFinite.Error(), "", func(row int32) bool { return !value.Finite(p.Scores[row]) })
	}
}

// duplicates counts the ids of a pass's lists that were merged into an item that the pass already had. That is all that the
// merge lost, unless it reached the limit on candidates.
func (p *pass) duplicates() int {
	merged := 0
	for _, rows := range p.rowsOf {
		for _, row := range rows {
			if row >= 0 {
				merged++
			}
		}
	}
	return merged - p.Size()
}

// beginStep remembers the state of a pass that is about to be changed by a rule with the given expressions.
func (t *tracer) beginStep(p *pass, rule ...*plan.Expr) {
	t.before = slices.Clone(p.Ordered())
	t.rule = ""
	if len(rule) > 0 {
		t.rule = rule[0].Text
	}
	t.undecided = nil
	if t.question != "" {
		t.state = t.stateOf(p, rule)
	}
	t.began = time.Now()
}

// endStep records what has been dropped and moved since beginStep.
func (t *tracer) endStep(p *pass, name, place string) {
	after := p.Ordered()
	step := explain.Step{Pass: p.name(), Name: name, Rule: t.rule, Place: place, In: len(t.before), Out: len(after), Took: milliseconds(time.Since(t.began))}
	to := make([]int, p.Size())
	for i, row := range after {
		to[row] = i + 1
	}
	for i, row := range t.before {
		if to[row] != 0 && to[row] == i+1-len(step.Dropped) {
			continue
		}
		t.chargeAnswer(bytesPerTracedMove + copiesOfText*len(p.IDs.Text(row)))
		id := strings.Clone(p.IDs.Text(row))
		if to[row] == 0 {
			step.Dropped = append(step.Dropped, id)
		} else {
			step.Moved = append(step.Moved, explain.Move{ID: id, From: i + 1, To: to[row]})
		}
	}
	t.account.Steps = append(t.account.Steps, step)
	if t.question != "" && step.Dropped != nil {
		t.droppingSteps = append(t.droppingSteps, droppingStep{step, t.state, t.before, t.undecided})
	}
}

func (t *tracer) stageClosed(p *pass, stage *plan.Stage) {
	step := explain.Step{Pass: p.name(), Name: stage.Name, Place: stage.Place, In: len(p.Rows()), Out: len(p.Rows()), Skipped: t.whyClosed(stage.Gate)}
	if rule := ruleOf(stage); len(rule) > 0 {
		step.Rule = rule[0].Text
	}
	t.account.Steps = append(t.account.Steps, step)
}

// whyClosed says which condition closed a gate.
func (t *tracer) whyClosed(g *plan.Gate) string {
	state := t.gates[g.Index]
	when := g.When[state.passed-1]
	if state.err != nil {
		return fmt.Sprintf("its when (%s) at %s cannot be decided, as %v", when.Text, when.Place, state.err)
	}
	return fmt.Sprintf("its when (%s) at %s is false", when.Text, when.Place)
}
