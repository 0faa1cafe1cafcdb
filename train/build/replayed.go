package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// Replayed is what the actions of a log's events made. Package replay computes it.
type Replayed struct {
	// Counts has each counter that the log can build.
	Counts    map[*plan.Source]*Counts
	Histories map[*plan.Source]History
	// NeedTimes has the counters that are not built because the log has no times.
	NeedTimes []*plan.Source
}

// Counts are the values of a source that has counters.
type Counts struct {
	KeyParts []string
	Values   [][]byte // in the native format, parallel to KeyParts
	// Removed has, by key part and id, the time in Unix seconds at which an event last took the id out of a list.
	Removed map[string]map[string]float64
	// ExactUntil is as in [counter.Built].
	ExactUntil int64
	Entries    int // the sum of the lengths of the lists
	Rows       int // the size of the log
}

// History is what events did to a history, beyond adding their items to it.
type History struct {
	// Removed has, by key part and id, the time in Unix seconds at which an event last took the id out.
	Removed map[string]map[string]float64
	// Lists, unless it is nil, takes the place of what the history's method makes.
	Lists *plan.Values
}

// CanBuild reports whether a build can make a source: it has a recipe, or it has counters that events add to.
func CanBuild(p *plan.Plan, s *plan.Source) bool {
	return s.Recipe != nil || s.Stored() && s.Schema.HasCounters() && slices.ContainsFunc(p.ActionsOn(s), (*plan.Action).Adds)
}

// Counters returns the sources that events add to.
func Counters(p *plan.Plan) []*plan.Source {
	return slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool {
		return !slices.ContainsFunc(p.ActionsOn(s), func(a *plan.Action) bool { return a.Adds() && a.Source.Index == s.Index })
	})
}

// buildCounters merges a source's replayed counts into storage.
func (b *Builder) buildCounters(ctx context.Context, w *tier.Writer, s *plan.Source) (Outcome, error) {
	counts := b.Replayed.Counts[s]
	if _, err := b.replaceRecord(ctx, w, s, nil); err != nil {
		return Outcome{}, err
	}
	keyParts := withKeysOf(counts.Removed, counts.KeyParts)
	err := w.MergeCounts(ctx, keyParts, func(at int) counter.Built {
		built := counter.Built{Removed: counts.Removed[keyParts[at]], ExactUntil: counts.ExactUntil}
		if at < len(counts.Values) {
			built.Value = counts.Values[at]
		}
		return built
	}, b.Overwrite, func(done int) { b.progress("writing", done, len(keyParts)) })
	if errors.Is(err, tier.ErrUndecodable) {
		err = fmt.Errorf("%w; delete the key, or give the source a key of its own", err)
	}
	return Outcome{Keys: len(counts.KeyParts), Entries: counts.Entries}, err
}

// history returns the lists of a history, without the ids that events removed and the keys that have expired.
func (b *Builder) history(s *plan.Source) plan.Values {
	replayed := b.Replayed.Histories[s]
	var all plan.Values
	if replayed.Lists != nil {
		all = *replayed.Lists
	} else {
		all = s.Recipe.Make(b.Trainers[s.Recipe], nil)
	}
	// Scratch storage is on the log's clock.
	if s.Expires > 0 && !b.Scratch {
		all = selected(all, func(at int) bool { return lifeLeft(s, all.Cell(at).List()) > 0 })
	}
	if len(replayed.Removed) == 0 || replayed.Lists != nil {
		return all
	}
	return plan.Values{KeyParts: all.KeyParts, Cell: func(at int) *value.Cell {
		return value.Heap.NewCell(value.Value{Ref: withoutRemoved(all.Cell(at).List(), replayed.Removed[all.KeyParts[at]])})
	}}
}

// lifeLeft returns how long a history has until it expires, if its last write was its latest watch.
func lifeLeft(s *plan.Source, history *value.List) time.Duration {
	if history.Len() == 0 || !isTime(history.Entries()[0].Score) {
		return s.Expires
	}
	return s.Expires - time.Since(time.UnixMilli(int64(1000*history.Entries()[0].Score)))
}

// withoutRemoved returns a history without the watches that are no later than their item's removal. It keeps a stored watch whose
// format has no times, since that watch may have come after the removal.
func withoutRemoved(history *value.List, removed map[string]float64) *value.List {
	if len(removed) == 0 {
		return history
	}
	return value.Heap.ListOf(slices.DeleteFunc(slices.Clone(history.Entries()), func(e value.Entry) bool {
		at, ok := removed[e.ID]
		return ok && !isRank(e.Score) && inSeconds(e.Score) <= at
	}))
}

// selected returns the values for which keep is true.
func selected(all plan.Values, keep func(at int) bool) plan.Values {
	var positions []int
	kept := plan.Values{Cell: func(at int) *value.Cell { return all.Cell(positions[at]) }}
	for at, keyPart := range all.KeyParts {
		if keep(at) {
			positions = append(positions, at)
			kept.KeyParts = append(kept.KeyParts, keyPart)
		}
	}
	return kept
}
