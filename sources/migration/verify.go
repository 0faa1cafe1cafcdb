package migration

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrDiffer is the outcome of a verify that is not clean.
var ErrDiffer = errors.New("the stores differ")

// Verify compares the stores, and records it if they are alike. It can let the Unnamed keys pass.
func (o *Operator) Verify(ctx context.Context, pace Pace, skipUnnamed bool) (Tally, error) {
	s, err := o.beginSweep(ctx, pace)
	if err != nil {
		return Tally{}, err
	}
	if err := o.keep(ctx, verifyPath, s.status.Step, VerifyRecord{}); err != nil {
		return Tally{}, err
	}
	seal, err := o.seal(ctx, s.status.Phase.primary().other())
	if err == nil {
		err = s.compareAll(ctx)
	}
	if err != nil {
		return s.Tally, err
	} else if s.Missing.Count+s.Unequal.Count+s.Extra.Count+s.Failed.Count > 0 || s.Unnamed > 0 && !skipUnnamed {
		return s.Tally, ErrDiffer
	}
	return s.Tally, o.keep(ctx, verifyPath, s.status.Step, VerifyRecord{time.Now().UTC(), seal})
}

func (s *sweep) compareAll(ctx context.Context) error {
	const mostSuspects = 10_000
	var suspects []*task
	err := s.run(ctx, 0, missing|unequal|extra, func(_ int, tasks []*task) {
		suspects = append(suspects, slices.DeleteFunc(tasks, s.passes)...)
		if len(suspects) > mostSuspects {
			s.count(suspects[mostSuspects:])
			suspects = suspects[:mostSuspects]
		}
	})
	if err == nil {
		suspects, err = s.lookAgain(ctx, suspects)
	}
	s.count(suspects)
	return err
}

// passes reports whether a key is no reason to keep reads from the other store. Once a copy has left no key that
// only that store has, any such is one that the primary has forgotten.
func (s *sweep) passes(t *task) bool {
	if t.err == nil && t.found == extra && s.parts[s.status.Phase.primary()].Evicts && s.status.Copy == (CopyRecord{Parts: Parts}) {
		s.Forgotten.add(t.quoted())
		return true
	}
	return t.err == nil && t.found == 0
}

// lookAgain returns the keys that go on differing: a write is in one store a moment before the other. As long
// as a look clears some, the rest may be such too. A few are given some more looks in any case.
func (s *sweep) lookAgain(ctx context.Context, suspects []*task) ([]*task, error) {
	const firstPause, looksForFew, mostLooks = 50 * time.Millisecond, 4, 7
	for look := 1; len(suspects) > 0 && look <= mostLooks; look++ {
		time.Sleep(firstPause << (look - 1))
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
		if len(suspects) == before && (before > s.batchSize() || look >= looksForFew) {
			break
		}
	}
	return suspects, nil
}
