package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

// Pace is how a copy or a verify goes through the keys.
type Pace struct {
	// Rate is in keys a second.
	Rate int
	// Listing is told how many keys have been listed, and then Working how many of the Parts are done.
	Listing, Working func(int)
}

// Tally is what a copy or a verify found in the other store.
type Tally struct {
	Keys int
	// These are keys of storage. Entries of caches are just mended, since they come and go by themselves.
	Missing, Unequal, Extra, Failed Found
	Mended                          int
	// Forgotten are those that only the other store has, since the primary has evicted or lost them.
	Forgotten Found
	// Primary and Other are the names of the stores.
	Primary, Other string
	// Unnamed are those that memcached has under a hash, and that the other store has no name for.
	Unnamed int
}

// Found counts keys, and names the first few.
type Found struct {
	Count    int
	Examples []string
}

func (f *Found) add(example string) {
	f.Count++
	if f.Count <= 3 {
		f.Examples = append(f.Examples, example)
	}
}

// sweep is one pass over the keys of both stores.
type sweep struct {
	*Operator
	Pace
	Tally
	status  Status
	limiter *rate.Limiter
}

func (o *Operator) beginSweep(ctx context.Context, pace Pace) (*sweep, error) {
	s := &sweep{Operator: o, Pace: pace}
	s.limiter = rate.NewLimiter(rate.Limit(pace.Rate), s.batchSize())
	err := o.session(ctx, func(session *zookeeper.Session) (err error) {
		s.status, err = o.settled(ctx, session)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case !s.status.Phase.mirrors():
		return nil, fmt.Errorf("that needs writes to go to both stores, and the phase is %v: advance to phase 2, or roll back to 3", s.status.Phase)
	case len(o.areas) == 0:
		return nil, fmt.Errorf("no tier names %s, so it has no keys: give it the place of %s in the tiers", o.name, o.parts[oldSide].Name)
	}
	s.Primary = s.status.Primary
	s.Other = s.status.Other
	return s, nil
}

func (s *sweep) batchSize() int { return min(max(s.Rate/10, 1), 500) }

// run mirrors the keys of each part from first on, but for the differences in storage that it spares.
func (s *sweep) run(ctx context.Context, first int, spares difference, done func(part int, tasks []*task)) error {
	v, err := s.takeInventory(ctx, s.status.Phase.primary(), s.Listing)
	if err != nil {
		return err
	}
	defer v.close()
	s.Unnamed = v.unnamed()
	for part := first; part < Parts; part++ {
		s.Working(part)
		entries, err := v.read(part)
		if err != nil {
			return err
		}
		var storage []*task
		for batch := range slices.Chunk(entries, s.batchSize()) {
			tasks := make([]*task, len(batch))
			for i, e := range batch {
				tasks[i] = s.taskFor(e, spares)
			}
			if err := s.mirrorBatch(ctx, tasks); err != nil {
				return err
			}
			for i, t := range tasks {
				if s.areas[batch[i].Area].cacheFor == 0 || t.err != nil {
					storage = append(storage, t)
				} else if t.found != 0 {
					s.Mended++
				}
			}
		}
		s.Keys += len(entries)
		done(part, storage)
	}
	return nil
}

func (s *sweep) taskFor(e entry, spares difference) *task {
	a := s.areas[e.Area]
	t := &task{Key: store.Key{Name: e.Name, Place: a.prefix.Place}, ttl: a.cacheFor}
	if a.cacheFor == 0 {
		t.spares = spares
	}
	if !e.Expires.IsZero() {
		t.ttl = max(time.Until(e.Expires), time.Second)
	}
	return t
}

// mirrorBatch fails if a store does, which shows as the failure of its mark too, or if the phase has changed.
func (s *sweep) mirrorBatch(ctx context.Context, tasks []*task) error {
	if err := s.limiter.WaitN(ctx, len(tasks)); err != nil {
		return err
	}
	s.mirror(context.WithoutCancel(ctx), s.status.Phase.primary(), tasks) // which must look again after each write
	if now := s.state.Load(); now.Step != s.status.Step {
		return fmt.Errorf("the phase has changed to %v meanwhile", now.Phase)
	}
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.err != nil }) {
		marks := s.readMarks(ctx, oldSide, newSide)
		return cmp.Or(ctx.Err(), marks[oldSide].Err, marks[newSide].Err)
	}
	return nil
}

func (t *task) quoted() string { return fmt.Sprintf("%.100q", t.Name) }

func (t *Tally) count(tasks []*task) {
	for _, task := range tasks {
		switch name := task.quoted(); {
		case task.err != nil:
			t.Failed.add(name + ": " + task.err.Error())
		case task.found == missing:
			t.Missing.add(name)
		case task.found == unequal:
			t.Unequal.add(name)
		case task.found == extra:
			t.Extra.add(name)
		}
	}
}

// Copy gives the other store the primary's keys. It goes on from where a copy in this phase stopped, and tells
// resuming if it does. With prune, it deletes the keys of storage that only the other store has.
func (o *Operator) Copy(ctx context.Context, pace Pace, prune bool, resuming func(part int)) (Tally, error) {
	const keepEvery = time.Second
	s, err := o.beginSweep(ctx, pace)
	if err != nil {
		return Tally{}, err
	}
	record := s.status.Copy
	keptAt := time.Now()
	spares := extra
	if prune {
		spares = 0
		if err := o.checkPrimary(ctx, s.status); err != nil {
			return Tally{}, err
		}
		// No store deletes on a condition, so reads must not switch before the second look.
		if err := o.keep(ctx, verifyPath, s.status.Step, VerifyRecord{}); err != nil {
			return Tally{}, err
		}
	}
	if record.Parts == Parts || prune && record.LeftExtra {
		record = CopyRecord{}
	} else if record.Parts > 0 {
		resuming(record.Parts)
	}
	err = s.run(ctx, record.Parts, spares, func(part int, tasks []*task) {
		s.count(tasks)
		if s.Failed.Count == 0 {
			record = CopyRecord{part + 1, record.LeftExtra || !prune && s.Extra.Count > 0}
		}
		if time.Since(keptAt) > keepEvery {
			_, keptAt = o.keep(ctx, copyPath, s.status.Step, record), time.Now() // without ZooKeeper, only resuming suffers
		}
	})
	if err == nil && s.Failed.Count > 0 {
		err = errors.New("some keys could not be copied")
	}
	return s.Tally, cmp.Or(err, o.keep(context.WithoutCancel(ctx), copyPath, s.status.Step, record))
}
