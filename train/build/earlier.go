package build

import (
	"context"
	"fmt"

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

// refuseTruncated returns an error if the log is less than half the size of the last build's log. Such a log is
// probably an export that was cut short.
func (b *Builder) refuseTruncated(ctx context.Context, all []*plan.Source) error {
	if b.Force || b.Scratch {
		return nil
	}
	for _, s := range all {
		watches := b.Trainers[s.Recipe].Len()
		if b.Named && b.merges(s) { // A merge loses nothing, however short the log.
			continue
		}
		r, err := b.readRecord(ctx, s)
		if err != nil {
			return err
		}
		last := *b.lastWatches(r)
		if s.Recipe.HistoryLength > 0 && b.Overwrite { // Overwriting loses what either kind of build has added.
			last = max(r.FullWatches, r.NamedWatches)
		}
		if 2*watches < last {
			return fmt.Errorf("the log may be cut short: %s was last built from %s watches, and this log has %s, which is less than half. "+
				"Use --force to build anyway. To add a partial log to a history, name only that source, without --overwrite",
				s.Name, humanize.Comma(int64(last)), humanize.Comma(int64(watches)))
		}
	}
	return nil
}

// replaceRecord removes the keys that only the last build made, and then records the keys that this build is about to
// make. In that order, the record covers every built key wherever a build is interrupted.
func (b *Builder) replaceRecord(ctx context.Context, w *tier.Writer, s *plan.Source, made []string) (removed int, err error) {
	if b.Scratch {
		return 0, nil
	}
	r, err := b.readRecord(ctx, s)
	if err != nil {
		return 0, err
	}
	*b.lastWatches(r) = b.Trainers[s.Recipe].Len()
	if s.Recipe.HistoryLength > 0 { // A user's history stays even if the next log lacks the user.
		return 0, r.save(ctx, nil)
	}
	earlier, err := r.madeOnlyBefore(ctx, made)
	if err != nil {
		return 0, err
	}
	if err := w.DeleteOwnData(ctx, earlier); err != nil {
		return 0, err
	}
	return len(earlier), r.save(ctx, made)
}
