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

// Pace sets the speed of a copy or a verify, and receives its progress.
type Pace struct {
	// Rate is the limit on keys per second.
	Rate int
	// Listing is called with the number of keys listed so far. OnProgress is then called with the number of Parts that
	// are done.
	Listing, OnProgress func(int)
}

// Tally is what a copy or a verify found when it compared the other store with the primary.
type Tally struct {
	// Keys counts the keys that were compared.
	Keys int
	// Missing, Unequal and Extra are the storage keys that the other store lacks, holds with another value, or holds
	// alone. Failed are the keys of any tier that could not be read or written.
	Missing, Unequal, Extra, Failed Found
	// Repaired counts the cache entries that differed. They are always repaired, because cache entries come and go by
	// themselves.
	Repaired int
	// Evicted are the keys that only the other store has, because the primary has evicted, expired or lost them.
	Evicted Found
	// Primary and Other are the names of the stores.
	Primary, Other string
	// HashedOnly counts the keys that memcached holds under a hash, and whose names the other store does not have.
	HashedOnly int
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

// beginSweep waits until every node has acknowledged the phase, and checks that the phase mirrors writes.
func (o *Operator) beginSweep(ctx context.Context, pace Pace) (*sweep, error) {
	s := &sweep{Operator: o, Pace: pace}
	s.limiter = rate.NewLimiter(rate.Limit(pace.Rate), s.batchSize())
	err := o.withSession(ctx, func(session *zookeeper.Session) (err error) {
		s.status, err = o.awaitNodes(ctx, session)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case !s.status.Phase.mirrors():
		return nil, fmt.Errorf("copy and verify need writes to go to both stores, but the phase is %v: advance to phase 2, or roll back to 3", s.status.Phase)
	case len(o.areas) == 0:
		return nil, fmt.Errorf("no tier uses %[1]s, so it has no keys: replace %[2]s with %[1]s in the tiers", o.name, o.parts[oldSide].Name)
	}
	s.Primary = s.status.Primary
	s.Other = s.status.Other
	return s, nil
}

// batchSize returns the number of keys to mirror at once: a tenth of a second's worth, from 1 to 500.
func (s *sweep) batchSize() int { return min(max(s.Rate/10, 1), 500) }

// run mirrors the keys of each part, from the part first on. In storage keys, the differences in reportOnly are
// recorded but not repaired. After each part, run calls done with the tasks of storage keys and the tasks that
// failed.
func (s *sweep) run(ctx context.Context, first int, reportOnly difference, done func(part int, tasks []*mirrorTask)) error {
	v, err := s.takeInventory(ctx, s.status.Phase.primary(), s.Listing)
	if err != nil {
		return err
	}
	defer v.close()
	s.HashedOnly = v.hashedOnly()
	for part := first; part < Parts; part++ {
		s.OnProgress(part)
		entries, err := v.read(part)
		if err != nil {
			return err
		}
		var storage []*mirrorTask
		for batch := range slices.Chunk(entries, s.batchSize()) {
			tasks := make([]*mirrorTask, len(batch))
			for i, e := range batch {
				tasks[i] = s.taskFor(e, reportOnly)
			}
			if err := s.mirrorBatch(ctx, tasks); err != nil {
				return err
			}
			for i, t := range tasks {
				if s.areas[batch[i].Area].cacheFor == 0 || t.err != nil {
					storage = append(storage, t)
				} else if t.found != 0 {
					s.Repaired++
				}
			}
		}
		s.Keys += len(entries)
		done(part, storage)
	}
	return nil
}

func (s *sweep) taskFor(e listedKey, reportOnly difference) *mirrorTask {
	a := s.areas[e.Area]
	t := &mirrorTask{Key: store.Key{Name: e.Name, Place: a.prefix.Place}, ttl: a.cacheFor, expires: e.Expires}
	if a.cacheFor == 0 {
		t.reportOnly = reportOnly
	}
	// HBase does not tell a key's expiry. Nor does memcached for a key that one of its replicas has missed.
	primary := s.parts[s.status.Phase.primary()]
	if a.expires > 0 && (!primary.Lists || primary.Config.Replicated) {
		t.ttl = a.expires
	}
	if !e.Expires.IsZero() {
		t.ttl = max(time.Until(e.Expires), time.Second)
	}
	return t
}

// mirrorBatch mirrors a batch of keys within the rate limit. It fails if the phase has changed, or if a whole store
// is failing, which shows as a failure to read the store's marker too. The error of a single key stays in its task.
func (s *sweep) mirrorBatch(ctx context.Context, tasks []*mirrorTask) error {
	if err := s.limiter.WaitN(ctx, len(tasks)); err != nil {
		return err
	}
	// mirror must compare again after each write, so it is not canceled midway.
	s.mirror(context.WithoutCancel(ctx), s.status.Phase.primary(), tasks)
	if now := s.state.Load(); now.Step != s.status.Step {
		return fmt.Errorf("the phase has changed to %v meanwhile", now.Phase)
	}
	for _, t := range tasks {
		if t.found != unequal && t.isExpiring() {
			t.found = 0
		}
	}
	if slices.ContainsFunc(tasks, func(t *mirrorTask) bool { return t.err != nil }) {
		markers := s.readMarkers(ctx, oldSide, newSide)
		return cmp.Or(ctx.Err(), markers[oldSide].Err, markers[newSide].Err)
	}
	return nil
}

// isExpiring reports whether the key is so near its expiry that one store may have removed it before the other.
func (t *mirrorTask) isExpiring() bool {
	const margin = 5 * time.Second
	return !t.expires.IsZero() && time.Until(t.expires).Abs() < margin
}

func (t *mirrorTask) quoted() string { return fmt.Sprintf("%.100q", t.Name) }

func (t *Tally) count(tasks []*mirrorTask) {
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

// Copy copies the primary's keys to the other store. If an earlier copy in this phase stopped midway, Copy calls
// resuming and continues from there. With prune, Copy also deletes the storage keys that only the other store has.
func (o *Operator) Copy(ctx context.Context, pace Pace, prune bool, resuming func(part int)) (Tally, error) {
	const saveEvery = time.Second
	s, err := o.beginSweep(ctx, pace)
	if err != nil {
		return Tally{}, err
	}
	record := s.status.Copy
	savedAt := time.Now()
	reportOnly := extra
	if prune {
		reportOnly = 0
		if err := o.checkPrimary(ctx, s.status); err != nil {
			return Tally{}, err
		}
		// No store has a conditional delete, so a delete can remove a newer write until mirror compares again.
		// Clearing the verify record keeps reads from switching meanwhile.
		if err := o.saveRecord(ctx, verifyPath, s.status.Step, VerifyRecord{}); err != nil {
			return Tally{}, err
		}
	}
	if record.Parts == Parts || prune && record.LeftExtra {
		record = CopyRecord{}
	} else if record.Parts > 0 {
		resuming(record.Parts)
	}
	err = s.run(ctx, record.Parts, reportOnly, func(part int, tasks []*mirrorTask) {
		s.count(tasks)
		if s.Failed.Count == 0 {
			record = CopyRecord{Parts: part + 1, LeftExtra: record.LeftExtra || !prune && s.Extra.Count > 0}
		}
		if time.Since(savedAt) > saveEvery {
			_ = o.saveRecord(ctx, copyPath, s.status.Step, record) // A failure only makes a resumed copy repeat work.
			savedAt = time.Now()
		}
	})
	if err == nil && s.Failed.Count > 0 {
		err = errors.New("some keys could not be copied")
	}
	return s.Tally, cmp.Or(err, o.saveRecord(context.WithoutCancel(ctx), copyPath, s.status.Step, record))
}
