// Package model has the algorithms that turn a watch log into lists.
//
// Each splits its work into rows that do not depend on each other, so it uses every core, and its
// result is the same however many there are.
package model

import (
	"math"
	"reflect"
	"time"

	"github.com/recod/recod/train/watchlog"
)

// Unbounded is a window that has every watch, and a half-life under which none fades.
const Unbounded time.Duration = math.MaxInt64

// Trainer fits models to one log. It is not safe for concurrent use.
type Trainer struct {
	*watchlog.Log
	Progress

	// latest has the last fit of each kind of model: sources often share one, and all would be too much to keep.
	latest map[reflect.Type]fit
}

type fit struct{ settings, model any }

func fitOnce[Model any](t *Trainer, settings any, train func() Model) Model {
	if t.latest == nil {
		t.latest = map[reflect.Type]fit{}
	}
	kind := reflect.TypeOf(settings)
	if t.latest[kind].settings != settings {
		delete(t.latest, kind) // to make room
		t.latest[kind] = fit{settings, train()}
	}
	return t.latest[kind].model.(Model)
}

// countedItems returns the items of a user that models learn from.
func (t *Trainer) countedItems(user int) []int32 {
	items, _ := t.Counted(user)
	return items
}

// since returns the time at which a window begins.
func (t *Trainer) since(window time.Duration) int64 {
	if window == Unbounded {
		return math.MinInt64
	}
	return t.End - window.Milliseconds()
}

// lists makes n lists in parallel. A worker offers each list's candidates to a top of its own.
func (t *Trainer) lists(task string, n, keep int, newWorker func() func(row int, best *top)) [][]Scored {
	all := make([][]Scored, n)
	t.InParallel(task, n, func() func(int) {
		offer := newWorker()
		best := newTop(len(t.Items), keep)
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
