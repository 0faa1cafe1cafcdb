package migration

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrDiffer is the error of a Verify that found differences, or keys that it could not compare.
var ErrDiffer = errors.New("the stores differ")

// Verify compares the stores. If they are equal, it saves a VerifyRecord, which allows reads to switch stores. With
// skipHashedOnly, the keys in Tally.HashedOnly do not count as differences.
func (o *Operator) Verify(ctx context.Context, pace Pace, skipHashedOnly bool) (Tally, error) {
	s, err := o.beginSweep(ctx, pace)
	if err != nil {
		return Tally{}, err
	}
	if err := o.saveRecord(ctx, verifyPath, s.status.Step, VerifyRecord{}); err != nil {
		return Tally{}, err
	}
	seal, err := o.seal(ctx, s.status.Phase.primary().other())
	if err == nil {
		err = s.compareAll(ctx)
	}
	if err != nil {
		return s.Tally, err
	}
	differences := s.Missing.Count + s.Unequal.Count + s.Extra.Count + s.Failed.Count
	if differences > 0 || s.HashedOnly > 0 && !skipHashedOnly {
		return s.Tally, ErrDiffer
	}
	return s.Tally, o.saveRecord(ctx, verifyPath, s.status.Step, VerifyRecord{time.Now().UTC(), seal})
}

// compareAll compares every key, rechecks the first maxSuspects keys that differ, and tallies the differences that
// remain.
func (s *sweep) compareAll(ctx context.Context) error {
	const maxSuspects = 10_000
	var suspects []*mirrorTask
	err := s.run(ctx, 0, missing|unequal|extra, func(_ int, tasks []*mirrorTask) {
		suspects = append(suspects, slices.DeleteFunc(tasks, s.passes)...)
		if len(suspects) > maxSuspects {
			s.count(suspects[maxSuspects:])
			suspects = suspects[:maxSuspects]
		}
	})
	if err == nil {
		suspects, err = s.recheck(ctx, suspects)
	}
	s.count(suspects)
	return err
}

// passes reports whether a key is no obstacle to switching reads to the other store. After a complete copy that left
// no extra keys, an extra key must be one that the primary has evicted, or that has expired there first. Such a key
// passes, and is added to Evicted.
func (s *sweep) passes(t *mirrorTask) bool {
	canVanish := s.parts[s.status.Phase.primary()].Evicts || t.ttl > 0
	if t.err == nil && t.found == extra && canVanish && s.status.Copy == (CopyRecord{Parts: Parts}) {
		s.Evicted.add(t.quoted())
		return true
	}
	return t.err == nil && t.found == 0
}

// recheck compares the suspects again, and returns the suspects that still differ. A difference may be fleeting,
// because a write reaches one store a moment before the other. recheck repeats while each round clears some suspects,
// up to maxRounds. Suspects that fit in one batch get at least roundsForFew rounds.
func (s *sweep) recheck(ctx context.Context, suspects []*mirrorTask) ([]*mirrorTask, error) {
	const (
		firstPause   = 50 * time.Millisecond
		roundsForFew = 4
		maxRounds    = 7
	)
	for round := 1; len(suspects) > 0 && round <= maxRounds; round++ {
		time.Sleep(firstPause << (round - 1))
		for batch := range slices.Chunk(suspects, s.batchSize()) {
			for _, t := range batch {
				t.found = 0
			}
			if err := s.mirrorBatch(ctx, batch); err != nil {
				return suspects, err
			}
		}
		before := len(suspects)
		suspects = slices.DeleteFunc(suspects, s.passes)
		if len(suspects) == before && (before > s.batchSize() || round >= roundsForFew) {
			break
		}
	}
	return suspects, nil
}
