package request

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// tracer keeps the account of a request. An ordinary request has a nil one, whose methods do nothing.
type tracer struct {
	*Request
	account explain.Account
	byTask  map[*task]*tracedRead
	start   time.Time

	// These are about the step under way.
	before []int32
	began  time.Time
	rule   string

	inquiry
}

// What a key that was read, and an item that a step dropped or moved, add to an account and its JSON.
const bytesPerTracedKey, bytesPerTracedMove = 384, 128

type tracedRead struct {
	*explain.Read
	keyAt map[int32]int // by row
}

// Explain has the request keep an account, with what becomes of an item unless that is "". It comes before Run.
func (r *Request) Explain(item string) {
	r.tracer = &tracer{Request: r, start: r.started, byTask: map[*task]*tracedRead{}, inquiry: inquiry{item: item}}
	r.tracer.account.Reads = []*explain.Read{}
	r.tracer.account.Entries = []explain.Entry{}
	r.tracer.account.Steps = []explain.Step{}
}

// Account returns that of a request which has run, even if it failed.
func (r *Request) Account() *explain.Account {
	t := r.tracer
	t.account.Took = t.now()
	for task, read := range t.byTask {
		if task.phase != settled {
			read.End = t.account.Took
			read.Outcome = "still being read"
		}
	}
	if t.item != "" && r.err == nil {
		t.account.Why = t.why()
	}
	return new(t.account) // which must not keep the request
}

func milliseconds(d time.Duration) explain.Milliseconds {
	return explain.Milliseconds(d.Microseconds()) / 1000
}

func (t *tracer) now() explain.Milliseconds { return milliseconds(time.Since(t.start)) }

func (p *pass) name() string {
	return [...]string{mainPass: "recall", fallbackPass: "fallback", pinsPass: "pins"}[p.number]
}

func (t *tracer) read(of *task) *tracedRead {
	if t.byTask[of] == nil {
		read := &explain.Read{Source: of.source.Name, Start: t.now()}
		if of.view.pass != nil {
			read.Pass = of.view.pass.name()
		}
		t.byTask[of] = &tracedRead{read, map[int32]int{}}
		t.account.Reads = append(t.account.Reads, read)
	}
	return t.byTask[of]
}

// asking notes the keys that a task is about to read, and returns what is to be told of those that
// need no waiting, and that the local cache does not have fresh.
func (t *tracer) asking(of *task, keyParts []string, rows []int32) func(row int32, by string) {
	if t == nil {
		return nil
	}
	read := t.read(of)
	for _, row := range rows {
		if keyParts[row] == "" {
			continue
		}
		t.chargeAnswer(bytesPerTracedKey + copiesOfText*len(keyParts[row]))
		key := explain.Key{Key: strings.Clone(of.source.Key.Key(keyParts[row])), State: "failed", At: read.Start}
		if cache := of.source.Cache; cache != nil {
			key.Tier = cache.Store.Name
		}
		read.keyAt[row] = len(read.Keys)
		read.Keys = append(read.Keys, key)
	}
	return func(row int32, by string) { read.Keys[read.keyAt[row]].Tier = by }
}

func (t *tracer) arrived(of *task, a tier.Arrival) {
	if t != nil {
		key := &t.byTask[of].Keys[t.byTask[of].keyAt[a.Row]]
		key.Tier = a.Tier
		key.At = t.now()
	}
}

// answered notes how each key came out, before an `each` source merges them.
func (t *tracer) answered(of *task) {
	if t == nil {
		return
	}
	for row, at := range t.byTask[of].keyAt {
		t.byTask[of].Keys[at].State = [...]string{value.Absent: "absent", value.Found: "found", value.Failed: "failed"}[of.cells[row].State]
	}
}

func (t *tracer) settled(of *task) {
	if t == nil {
		return
	}
	read := t.read(of)
	read.End = t.now()
	read.Outcome = outcome(of, read.Read)
	read.Failed = of.err != nil
}

func outcome(t *task, read *explain.Read) string {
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
	case s.Schema.Type == value.RecordType:
		return "found"
	}
	return spell(t.cells[0].Value(), s.Schema.Type)
}

func whyUnread(t *task, read *explain.Read) string {
	switch {
	case t.source.Gate() != nil && !t.admitted:
		return "its when is false"
	case t.source.Key != nil && len(read.Keys) == 0:
		return "nothing fills its key"
	}
	return ""
}

// recalled notes a pass's entries, and strikes out what may not be served, a reason at a time.
// What it leaves must still pass the test that every request has.
func (t *tracer) recalled(p *pass) {
	if t == nil {
		return
	}
	merge := explain.Step{Pass: p.name(), Name: "merge", Merges: true, Out: p.Size()}
	for i, entry := range p.entries {
		merge.In += len(p.lists[i].Entries)
		t.account.Entries = append(t.account.Entries, explain.Entry{Pass: p.name(), Name: entry.Name, Items: len(p.lists[i].Entries), Skipped: t.gates[entry.Index].closed})
	}
	t.account.Steps = append(t.account.Steps, merge)
	strike := func(cause cause, name, rule, place string, barred func(row int32) bool) {
		t.begin(p)
		t.rule = rule
		p.Keep(func(row int32) bool { return !barred(row) })
		t.end(p, cause, name, place)
	}
	for i, never := range t.never {
		ids := map[string]bool{}
		for _, e := range never.Entries {
			ids[e.ID] = true
		}
		strike(byNever, "never", t.scene.Never[i].Text, t.scene.Never[i].Place, func(row int32) bool { return ids[p.IDs[row]] })
	}
	if t.feed.cursor != nil {
		strike(byEarlierPage, "earlier pages", "", "", func(row int32) bool { return t.feed.cursor.Has(p.IDs[row]) })
	}
	if len(t.main.page) > 0 {
		strike(byRule, "on the page", "", "", func(row int32) bool {
			return slices.ContainsFunc(t.main.page, func(placed int32) bool { return t.main.IDs[placed] == p.IDs[row] })
		})
	}
	if slices.ContainsFunc(p.Scores, func(x float64) bool { return !value.Finite(x) }) {
		strike(byRule, "merge", errNotFinite.Error(), "", func(row int32) bool { return !value.Finite(p.Scores[row]) })
	}
}

// begin comes before a change to a pass, by a rule with these expressions.
func (t *tracer) begin(p *pass, rule ...*plan.Expr) {
	if t == nil {
		return
	}
	t.before = slices.Clone(p.Ordered())
	t.rule = ""
	if len(rule) > 0 {
		t.rule = rule[0].Text
	}
	t.isUndecided = false
	t.noteValues(p, rule)
	t.began = time.Now()
}

func (t *tracer) end(p *pass, cause cause, name, place string) {
	if t == nil {
		return
	}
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
		t.chargeAnswer(bytesPerTracedMove + copiesOfText*len(p.IDs[row]))
		id := strings.Clone(p.IDs[row])
		if to[row] == 0 {
			step.Dropped = append(step.Dropped, id)
			t.noteDrop(id, drop{Step: step, cause: cause, rank: i + 1})
		} else {
			step.Moved = append(step.Moved, explain.Move{ID: id, From: i + 1, To: to[row]})
		}
	}
	t.account.Steps = append(t.account.Steps, step)
}

func (t *tracer) beginStage(p *pass, stage *plan.Stage) {
	if t == nil {
		return
	}
	var rule []*plan.Expr
	for _, input := range stage.Inputs {
		rule = append(rule, input.Expr)
	}
	t.begin(p, rule...)
}

// endStage follows a stage, with the error that it was skipped for, if any.
func (t *tracer) endStage(p *pass, stage *plan.Stage, err error) {
	t.end(p, byRule, stage.Name, stage.Place)
	if t != nil && err != nil {
		t.account.Steps[len(t.account.Steps)-1].Skipped = err.Error()
	}
}

func (t *tracer) passedBy(p *pass, stage *plan.Stage) {
	if t == nil {
		return
	}
	step := explain.Step{Pass: p.name(), Name: stage.Name, Place: stage.Place, In: len(p.Rows()), Out: len(p.Rows()), Skipped: t.whyClosed(stage.Gate)}
	if len(stage.Inputs) > 0 {
		step.Rule = stage.Inputs[0].Text
	}
	t.account.Steps = append(t.account.Steps, step)
}

func (t *tracer) whyClosed(g *plan.Gate) string {
	state := t.gates[g.Index]
	when := g.When[state.passed-1]
	if state.err != nil {
		return fmt.Sprintf("its when (%s) at %s cannot be decided, as %v", when.Text, when.Place, state.err)
	}
	return fmt.Sprintf("its when (%s) at %s is false", when.Text, when.Place)
}
