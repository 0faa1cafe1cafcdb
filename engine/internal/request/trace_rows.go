package request

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/engine/explain"
)

// observeRow has the page's observer follow the request of a row too. It returns a function to call once that request has run.
func (r *Request) observeRow(ofRow *Request) (finish func()) {
	switch observer := r.ownObserver().(type) {
	case *tracer:
		inner := ofRow.trace(observer.question)
		inner.start = observer.start
		return func() { observer.addRow(inner) }
	case *sampler:
		ofRow.observer = &sampler{Request: ofRow}
	default:
		ofRow.observer = observer
	}
	return func() {}
}

// tracedRow is what a page's tracer keeps of one row.
type tracedRow struct {
	label string
	// tracer is nil unless the page was asked why. Its request then lasts as long as the page's.
	tracer *tracer
}

// labelOf names a row in explanations: by its scene, and by its element or else a number if the page has several such rows.
func (t *tracer) labelOf(w *row) string {
	name := w.Scene.Name
	if w.elements != nil {
		name += fmt.Sprintf("(%.40s)", w.key())
	}
	label := name
	for n := 2; slices.ContainsFunc(t.tracedRows, func(other tracedRow) bool { return other.label == label }); n++ {
		label = fmt.Sprintf("%s#%d", name, n)
	}
	return label
}

// addRow adds the explanation of a row to that of its page. Each pass is named after the row, as in for_you/recall.
func (t *tracer) addRow(inner *tracer) {
	account := inner.describePage()
	label := t.labelOf(inner.row)
	for _, read := range account.Reads {
		isRepeat := func(earlier *explain.Read) bool {
			sameKey := func(a, b explain.Key) bool { return a.Key == b.Key }
			return earlier.Source == read.Source && earlier.Outcome == read.Outcome && slices.EqualFunc(earlier.Keys, read.Keys, sameKey)
		}
		if read.Pass != "" {
			read.Pass = label + "/" + read.Pass
		} else if slices.ContainsFunc(t.account.Reads, isRepeat) {
			continue
		}
		t.account.Reads = append(t.account.Reads, read)
	}
	for _, entry := range account.Entries {
		entry.Pass = label + "/" + entry.Pass
		t.account.Entries = append(t.account.Entries, entry)
	}
	for _, step := range account.Steps {
		step.Pass = label + "/" + step.Pass
		t.account.Steps = append(t.account.Steps, step)
	}
	for _, score := range account.Models {
		score.Pass = label + "/" + score.Pass
		t.account.Models = append(t.account.Models, score)
	}
	for _, counter := range account.Counters {
		at := slices.IndexFunc(t.account.Counters, func(c explain.Counter) bool { return c.Name == counter.Name })
		if at < 0 {
			t.account.Counters = append(t.account.Counters, counter)
		} else {
			maps.Copy(t.account.Counters[at].Counts, counter.Counts)
		}
	}
	if account.Fallback != nil {
		t.account.Fallback = append(t.account.Fallback, account.Fallback...)
		t.account.FallbackReason = strings.TrimPrefix(t.account.FallbackReason+"\nRow "+label+": "+account.FallbackReason, "\n")
	}
	traced := tracedRow{label: label}
	if t.question != "" {
		traced.tracer = inner
		inner.keepWithPage()
	}
	t.tracedRows = append(t.tracedRows, traced)
}

// timeSharedReads gives a task's read the times and tiers of the shared reads that it used. Those may have begun for another row.
func (t *tracer) timeSharedReads(of *task, read *tracedRead) {
	var last explain.Milliseconds
	for row, shared := range of.shared {
		if shared == nil {
			continue
		}
		key := &read.Keys[read.keyAt[int32(row)]]
		key.Tier = shared.tier
		key.At = milliseconds(shared.ended.Sub(t.start))
		read.Start = min(read.Start, milliseconds(shared.started.Sub(t.start)))
		last = max(last, key.At)
	}
	if last > 0 {
		read.End = last
	}
}
