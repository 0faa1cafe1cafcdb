// Package model has the algorithms that turn a watch log into lists.
//
// Each splits its work into rows that do not depend on each other, so it uses every core, and its
// result is the same however many there are.
package model

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/watchlog"
)

// Trainer fits models to one log. It is not safe for concurrent use.
type Trainer struct {
	*watchlog.Log
	// Progress is told how far a task has come. Its calls do not overlap.
	Progress func(task string, done, total int)

	fitted map[any]any // by their settings, since several sources may be made of one model
}

func fitOnce[Model any](t *Trainer, settings any, fit func() Model) Model {
	if t.fitted == nil {
		t.fitted = map[any]any{}
	}
	if t.fitted[settings] == nil {
		t.fitted[settings] = fit()
	}
	return t.fitted[settings].(Model)
}

// InParallel does the rows from 0 to n on every core. Each has a worker of its own, with its scratch space.
func (t *Trainer) InParallel(task string, n int, newWorker func() func(row int)) {
	const reports = 200
	var next atomic.Int64
	var workers sync.WaitGroup
	var reporting sync.Mutex
	t.Progress(task, 0, n)
	for range min(runtime.GOMAXPROCS(0), n) {
		workers.Go(func() {
			for work := newWorker(); ; {
				row := int(next.Add(1)) - 1
				if row >= n {
					return
				}
				if work(row); row%(n/reports+1) == 0 {
					reporting.Lock()
					t.Progress(task, row, n)
					reporting.Unlock()
				}
			}
		})
	}
	workers.Wait()
	t.Progress(task, n, n)
}

// lists makes n lists in parallel. A worker offers each list's candidates to a top of its own.
func (t *Trainer) lists(task string, n, keep int, newWorker func() func(row int, best *top)) [][]Scored {
	all := make([][]Scored, n)
	t.InParallel(task, n, func() func(int) {
		offer, best := newWorker(), newTop(len(t.Items), keep)
		return func(row int) {
			offer(row, best)
			all[row] = best.take()
		}
	})
	return all
}

// itemLists makes a list for each item, which it is not in itself.
func (t *Trainer) itemLists(task string, keep int, newWorker func() func(item int, best *top)) [][]Scored {
	return t.lists(task, len(t.Items), keep, func() func(int, *top) {
		offer := newWorker()
		return func(item int, best *top) {
			best.bar(int32(item))
			offer(item, best)
		}
	})
}

// userLists makes a list for each user, of items that they have not watched.
func (t *Trainer) userLists(task string, keep int, newWorker func() func(user int, best *top)) [][]Scored {
	return t.lists(task, len(t.Users), keep, func() func(int, *top) {
		offer := newWorker()
		return func(user int, best *top) {
			best.bar(t.Watched(user)...)
			offer(user, best)
		}
	})
}

// Recency says which of a user's watches their list is made from.
type Recency struct {
	Count int     // of the latest
	Decay float64 // the weight of each against the one after it
}

// seeds yields the items of a user's latest watches below a number, with their weights.
func (r Recency) seeds(watched []int32, below int) func(yield func(item int, weight float64) bool) {
	return func(yield func(int, float64) bool) {
		weight, taken := 1.0, 0
		for i := len(watched) - 1; i >= 0 && taken < r.Count; i-- {
			if item := int(watched[i]); item < below {
				if !yield(item, weight) {
					return
				}
				weight, taken = weight*r.Decay, taken+1
			}
		}
	}
}
