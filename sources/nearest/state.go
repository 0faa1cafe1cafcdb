package nearest

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/recod/recod/sources/changelog"
)

// state is a snapshot, with what it takes to keep it up to date.
type state struct {
	snapshot *Snapshot
	labels   map[string]uint32
	// positions says how much of each of the Source's logs the snapshot has.
	positions []changelog.Position
	// changesLeft is how many more items may change before the index is worth building again. Changed items are outside the
	// partitions, and what they replace still takes memory.
	changesLeft int
	// mustRebuild is set once following the logs cannot make the snapshot right, because:
	//   - a log was reset, was lost, or has dropped changes that were not read;
	//   - most vectors now have another length than the snapshot's; or
	//   - a rebuild was due, and failed.
	mustRebuild bool
}

func (s *state) needsRebuild() bool { return s.mustRebuild || s.changesLeft < 0 }

// readAll builds an index from every record.
func (from Source) readAll(ctx context.Context) (*state, error) {
	const fewestChanges = 10_000
	s := &state{labels: map[string]uint32{}}
	for _, log := range from.Logs { // first, so that a write during the scan is read again afterwards
		end, err := log.End(ctx)
		if err != nil {
			return nil, err
		}
		s.positions = append(s.positions, end)
	}
	ids, err := from.List(ctx)
	if err != nil {
		return nil, err
	}
	l := &loader{Source: from, next: Snapshot{records: len(from.Records)}, labels: s.labels}
	if err := l.load(ctx, ids); err != nil {
		return nil, err
	}
	l.next.Index, err = l.take(from.Declared.Vector.Length).Index(ctx)
	if err != nil {
		return nil, err
	}
	s.snapshot = new(l.next)
	s.changesLeft = max(s.snapshot.Len()/8, fewestChanges)
	return s, nil
}

// catchUp reads again the items that the logs name, and those that are known to be stale. It returns the ids of both. After an error,
// the state is as it was.
func (s *state) catchUp(ctx context.Context, from Source, stale []string) (changed []string, _ error) {
	changed = slices.Clone(stale)
	positions := slices.Clone(s.positions)
	for i, log := range from.Logs {
		ids, end, complete, err := log.Since(ctx, positions[i])
		if err != nil {
			return nil, err
		}
		changed = append(changed, ids...)
		positions[i] = end
		s.mustRebuild = s.mustRebuild || !complete
	}
	slices.Sort(changed)
	changed = slices.Compact(changed)
	if len(changed) > 0 {
		l := &loader{Source: from, next: *s.snapshot, labels: s.labels}
		if err := l.load(ctx, changed); err != nil {
			maps.DeleteFunc(s.labels, func(_ string, label uint32) bool { return int(label) >= s.snapshot.Labels() })
			return nil, err
		}
		kept := s.snapshot.Without(changed)
		l.next.Index = kept.With(l.take(cmp.Or(from.Declared.Vector.Length, kept.Dimensions())))
		// If most vectors now have another length, that length should be the index's.
		s.mustRebuild = s.mustRebuild || l.next.leftOut > s.snapshot.leftOut && l.next.leftOut > l.next.Len()
		s.snapshot = new(l.next)
		s.changesLeft -= len(changed)
	}
	s.positions = positions
	return changed, nil
}
