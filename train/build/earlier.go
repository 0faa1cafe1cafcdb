package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// lastWatches returns the record's count of watches for this kind of build: full or named.
func (b *Builder) lastWatches(r *record) *int {
	if b.Named {
		return &r.NamedWatches
	}
	return &r.FullWatches
}

// watches returns the size of what a source is built from. For a counter, that is every row of the log.
func (b *Builder) watches(s *plan.Source) int {
	if s.Recipe == nil {
		return b.Replayed.Counts[s].Rows
	}
	if t := b.Trainers[s.Recipe]; t != nil {
		return t.Len()
	}
	return 0
}

// compareWithLast returns an error if the log is less than half the size of the last build's log, as is an export that was cut
// short. It also returns an error if a source would leave out rows that the last build took as watches.
func (b *Builder) compareWithLast(ctx context.Context, all []*plan.Source) error {
	if b.Force || b.Scratch {
		return nil
	}
	for _, s := range all {
		r, err := b.lastRecord(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		if s.Recipe != nil && b.Trainers[s.Recipe] == nil && !s.Recipe.NeedsLog() { // It is built from the catalogue alone.
			continue
		}
		if r.FullWatches+r.NamedWatches > 0 && !r.ReadsEvents && b.LeavesOutRows != nil && b.LeavesOutRows(s) {
			return fmt.Errorf("%s was last built by a release that took every row as a watch, and the log's column of events now leaves some rows out. "+
				"Use --event none to keep taking every row, or --event event to accept the change", s.Name)
		}
		// A merge loses nothing, however short the log. In a full build, few watches are still a sign of trouble. But the number of
		// a rarer event, such as dislikes, can halve by chance.
		isRarer := slices.ContainsFunc(all, func(other *plan.Source) bool { return other.Recipe != nil && b.watches(other) > b.watches(s) })
		if b.merges(s) && (b.Named || s.Recipe == nil || isRarer) {
			continue
		}
		last := *b.lastWatches(r)
		if last == 0 && b.Journal { // A new journal holds far less than the log that the site was built from.
			last = r.FullWatches
		}
		if accumulates(s) && b.Overwrite { // Overwriting loses what either kind of build has added.
			last = max(r.FullWatches, r.NamedWatches)
		}
		if watches := b.watches(s); 2*watches < last {
			return fmt.Errorf("the log may be cut short: %s was last built from %s watches, and this log has %s, which is less than half. "+
				"Use --force to build anyway. To add a partial log to a history, name only that source, without --overwrite",
				s.Name, humanize.Comma(int64(last)), humanize.Comma(int64(watches)))
		}
	}
	return nil
}

// lastRecord returns the record of the build that a source is served from.
func (b *Builder) lastRecord(ctx context.Context, s *plan.Source) (*record, error) {
	if o := s.BuildOutput(); o != nil {
		number, err := b.Lease.ServedBuild(o)
		if err != nil {
			return nil, err
		}
		if number != 0 {
			return outputRecord(ctx, b.Lease, s.Storage[0].Store, o.ID, number)
		}
	}
	return ownRecord(ctx, b.Lease, s)
}

// noteLog has a record describe this build's log.
func (b *Builder) noteLog(r *record, s *plan.Source) {
	*b.lastWatches(r) = b.watches(s)
	r.ReadsEvents = true
}

// replaceRecord records the keys that this build is about to write in place. It removes those that only the last build made.
func (b *Builder) replaceRecord(ctx context.Context, w *tier.Writer, s *plan.Source, made []string) (removed int, err error) {
	if b.Scratch {
		return 0, nil
	}
	r, err := ownRecord(ctx, b.Lease, s)
	if err != nil {
		return 0, err
	}
	b.noteLog(r, s)
	if accumulates(s) { // A user's history or counter stays even if the next log lacks the user.
		return 0, r.save(ctx, nil)
	}
	return r.replaceKeys(ctx, w, made)
}
