package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/watchlog"
	"github.com/recod/recod/value"
)

// ParamsFor returns the params that a build of some sources may need from a log.
func ParamsFor(p *plan.Plan, sources []*plan.Source) []*plan.Param {
	var given []*plan.Action
	for _, s := range sources {
		if s.Recipe == nil || s.Recipe.HistoryLength > 0 && !IsPlainHistory(p, s) {
			given = append(given, p.ActionsOn(s)...)
		}
	}
	return p.ParamsOf(neededActions(p, nil, given))
}

// ForBuild replays as much of a log as a build of some sources needs. It returns their counts, and what the events did to their
// histories beyond adding watches. It calls note with anything that the user may not expect.
func ForBuild(ctx context.Context, p *plan.Plan, sources []*plan.Source, log *eventlog.Log, o Options, note func(string)) (
	_ build.Replayed, err error,
) {
	j := &job{plan: p, log: log, rows: log.Rows(), note: note}
	j.choose(sources, o.Identity)
	if j.actions == nil {
		return build.Replayed{NeedTimes: j.needTimes}, nil
	}
	actions := neededActions(p, nil, j.actions)
	inputs := builtInputs(p, actions)
	o.HideBuilt = inputs != nil
	r, err := open(p, o, actions)
	if err != nil {
		return build.Replayed{}, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	r.onRemoval = j.noteRemoval
	j.noteMissingParams(actions, o.Identity)
	if err := j.buildInputs(ctx, r, inputs); err != nil {
		return build.Replayed{}, err
	}
	if err := r.play(ctx, log); err != nil {
		return build.Replayed{}, err
	}
	if err := j.checkRefusals(r.Refused); err != nil {
		return build.Replayed{}, err
	}
	if err := r.recorder.Flush(ctx); err != nil {
		return build.Replayed{}, err
	}
	return j.collect(ctx, r)
}

// builtInputs returns the built sources that some actions read, apart from those that events write.
func builtInputs(p *plan.Plan, actions []*plan.Action) (inputs []*plan.Source) {
	needs := p.SourcesReadBy(actions)
	for _, s := range build.Buildable(p) {
		if p.ActionsOn(s) == nil && slices.ContainsFunc(needs, s.MayShareKeysWith) {
			inputs = append(inputs, s)
		}
	}
	return inputs
}

// buildInputs builds sources into the replay's scratch storage. The actions would otherwise read what the last build left, and two builds of
// one log would differ.
func (j *job) buildInputs(ctx context.Context, r *Replay, inputs []*plan.Source) error {
	if inputs == nil {
		return nil
	}
	return r.Write(ctx, func(scratch *plan.Plan, lease *tier.Lease) error {
		sources := make([]*plan.Source, len(inputs))
		for i, s := range inputs {
			sources[i] = scratch.Sources[s.Index]
		}
		builder := build.Builder{
			Plan: scratch, Lease: lease, Trainers: build.NewTrainers(j.plan, inputs, j.log, watchlog.Latest, func(string, int, int) {}), Scratch: true,
			Began: func(*plan.Source) {}, Built: func(build.Outcome) {}, Note: func(string) {},
		}
		return builder.Build(ctx, sources)
	})
}

// job is the replay for one build.
type job struct {
	plan *plan.Plan
	log  *eventlog.Log
	rows map[string]int // by event
	note func(string)

	counters  []*plan.Source
	needTimes []*plan.Source
	histories map[*plan.Source]bool // true if the replay makes the lists, and false if it only finds the removals
	actions   []*plan.Action        // those that write the counters and histories

	affected map[*plan.Action][]*plan.Source // the counters and histories that each of the actions writes
	// removed has, by source, key part and id, the time of the last removal in Unix seconds.
	removed map[*plan.Source]map[string]map[string]float64
}

// choose decides what to replay for each source.
func (j *job) choose(sources []*plan.Source, identity eventlog.Identity) {
	j.histories = map[*plan.Source]bool{}
	j.affected = map[*plan.Action][]*plan.Source{}
	j.removed = map[*plan.Source]map[string]map[string]float64{}
	for _, s := range sources {
		actions := j.logged(j.plan.ActionsOn(s))
		switch {
		case s.Recipe == nil && !slices.ContainsFunc(actions, (*plan.Action).Adds):
			continue
		case s.Recipe == nil && !j.log.Timed() && needsTime(s):
			j.needTimes = append(j.needTimes, s)
			continue
		case s.Recipe == nil:
			j.counters = append(j.counters, s)
		case s.Recipe.HistoryLength == 0:
			continue
		case identity.Found() && j.makesLists(s):
			j.histories[s] = true
		default:
			j.histories[s] = false
			actions = slices.DeleteFunc(actions, (*plan.Action).Inserts)
		}
		j.actions = append(j.actions, actions...)
		j.removed[s] = map[string]map[string]float64{}
		for _, action := range actions {
			j.affected[action] = append(j.affected[action], s)
		}
	}
}

func (j *job) noteRemoval(action *plan.Action, keyPart string, change plan.ListChange) {
	for _, s := range j.affected[action] {
		own := ownKeyPart(s, keyPart)
		if j.removed[s][own] == nil {
			j.removed[s][own] = map[string]float64{}
		}
		for _, id := range change.IDs {
			j.removed[s][own][id] = change.Seconds
		}
	}
}

// logged keeps the actions whose events are in the log.
func (j *job) logged(actions []*plan.Action) []*plan.Action {
	return slices.DeleteFunc(actions, func(a *plan.Action) bool { return j.rows[eventOf(j.plan, a).Name] == 0 })
}

func eventOf(p *plan.Plan, action *plan.Action) *plan.Event {
	return p.Events[slices.IndexFunc(p.Events, func(e *plan.Event) bool { return slices.Contains(e.Actions, action) })]
}

// needsTime reports whether a source's counts depend on when their events happened.
func needsTime(s *plan.Source) bool {
	fades := func(halfLife time.Duration) bool { return halfLife > 0 && halfLife != value.Forever }
	return s.Expires > 0 || fades(s.Schema.HalfLife) || slices.ContainsFunc(s.Schema.Fields, func(f value.Field) bool { return fades(f.HalfLife) })
}

// IsPlainHistory reports whether events do nothing to a list but prepend their items to the user's key.
func IsPlainHistory(p *plan.Plan, s *plan.Source) bool {
	return s.Expires == 0 && !slices.ContainsFunc(p.ActionsOn(s), func(a *plan.Action) bool { return !a.Inserts() || hasOptions(a) })
}

func hasOptions(a *plan.Action) bool { return a.When != nil || a.IDs != nil || a.Keys != nil }

// makesLists reports whether a history must come from the replay, because its method would add watches that its actions do not.
// The replay can make it only if the history learns from just the events that prepend to it.
func (j *job) makesLists(s *plan.Source) bool {
	prepends := slices.DeleteFunc(j.logged(j.plan.ActionsOn(s)), func(a *plan.Action) bool { return !a.Inserts() })
	var prepending []string
	for _, action := range prepends {
		prepending = append(prepending, eventOf(j.plan, action).Name)
	}
	learnt := j.log.EventsFor(j.plan, s)
	for name := range j.rows {
		if slices.Contains(prepending, name) != slices.Contains(learnt, name) {
			return false
		}
	}
	return j.log.Timed() && prepends != nil && (s.Expires > 0 || slices.ContainsFunc(prepends, hasOptions))
}

// noteMissingParams names the params that the actions use and the log lacks.
func (j *job) noteMissingParams(actions []*plan.Action, identity eventlog.Identity) {
	var names []string
	for _, param := range j.plan.ParamsOf(j.logged(slices.Clone(actions)), identity.Sources...) {
		if !j.log.HasParam(param.Name) && !slices.Contains(identity.Params, param) {
			names = append(names, param.Name)
		}
	}
	if names == nil {
		return
	}
	note := fmt.Sprintf("the events use %s %s, for which the log has no values",
		english.PluralWord(len(names), "the param", ""), english.WordSeries(names, "and"))
	if !identity.Found() {
		note += "; if one identifies the user, give the log's column of users the same name, and pass it to --user"
	}
	j.note(note)
}

// checkRefusals reports the events that a daemon would have refused. If that is every event of some name, the log does not suit
// the rules.
func (j *job) checkRefusals(refused map[string]*Refusals) error {
	for _, name := range slices.Sorted(maps.Keys(refused)) {
		r := refused[name]
		if r.Rows == j.rows[name] {
			return fmt.Errorf("every %s event of the log is invalid, such as %w. To build only the sources that do not need its actions, name them",
				name, r.First)
		}
		j.note(fmt.Sprintf("did not run the actions of %s, such as %v", english.Plural(r.Events, "invalid event", ""), r.First))
	}
	return nil
}

func (j *job) collect(ctx context.Context, r *Replay) (all build.Replayed, err error) {
	all = build.Replayed{Counts: map[*plan.Source]*build.Counts{}, Histories: map[*plan.Source]build.History{}, NeedTimes: j.needTimes}
	for _, s := range j.counters {
		all.Counts[s], err = r.countsOf(ctx, s)
		if err != nil {
			return all, fmt.Errorf("%s: %w", s.Name, err)
		}
		all.Counts[s].Removed = j.removed[s]
		all.Counts[s].Rows = j.log.Len()
		if slices.ContainsFunc(r.subtractedFrom, s.SharesKeysWith) {
			all.Counts[s].ExactUntil = j.log.End()
		}
	}
	for s, makesLists := range j.histories {
		history := build.History{Removed: j.removed[s]}
		if makesLists {
			history.Lists = r.lists.bySource[s.Index].values(s.Recipe.HistoryLength)
		}
		all.Histories[s] = history
	}
	return all, nil
}

// countsOf returns what scratch storage holds for a source that has counters. It leaves out the keys that have expired by the present.
func (r *Replay) countsOf(ctx context.Context, s *plan.Source) (*build.Counts, error) {
	inScratch := r.scratch.Sources[s.Index]
	keyParts, _, err := tier.ListStored(ctx, r.lease, r.scratch, inScratch)
	if err != nil {
		return nil, err
	}
	from := r.storage.overlays[s.Storage[0].Store].Store
	counts := &build.Counts{}
	arena := &value.Arena{}
	for _, keyPart := range keyParts {
		stored := store.ReadAll(ctx, from, inScratch.Storage[0].KeyOf(keyPart))[0].Bytes
		if stored == nil { // Only the real store has the record.
			continue
		}
		arena.Reset()
		cell, err := native.DecodeOwn(arena, s.Schema, string(stored))
		if err != nil {
			return nil, err
		}
		written := s.Schema.StampOf(cell).At
		// A record that has no time was only read.
		if written == 0 || s.Expires > 0 && time.Since(time.UnixMilli(written)) >= s.Expires {
			continue
		}
		counts.KeyParts = append(counts.KeyParts, keyPart)
		counts.Values = append(counts.Values, stored)
		if s.Schema.Type == value.ListType {
			counts.Entries += cell.List().Len()
		}
	}
	return counts, nil
}

// values returns the lists that have entries, each cut to a length.
func (h *heldSource) values(keep int) *plan.Values {
	maps.DeleteFunc(h.lists, func(_ string, list *heldList) bool { return len(list.entries()) == 0 })
	keyParts := slices.Sorted(maps.Keys(h.lists))
	return &plan.Values{KeyParts: keyParts, Cell: func(at int) *value.Cell {
		entries := h.lists[keyParts[at]].entries()
		return value.Heap.NewCell(value.Value{Ref: value.Heap.ListOf(entries[:min(len(entries), keep)])})
	}}
}
