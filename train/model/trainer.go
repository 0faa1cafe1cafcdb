// Package model has the algorithms that turn a watch log into lists.
//
// Each algorithm splits its work into independent rows, so it uses every core, and its result does not depend on the
// number of cores.
package model

import (
	"math"
	"reflect"
	"time"

	"github.com/recod/recod/train/watchlog"
)

// Unbounded is a window that includes every watch, or a half-life under which no watch fades.
const Unbounded time.Duration = math.MaxInt64

// Trainer fits models to one log. It is not safe for concurrent use.
type Trainer struct {
	*watchlog.Log
	Progress

	// latest caches the last model fitted by each algorithm. Sources often share a model, but keeping every model would
	// take too much memory.
	latest map[reflect.Type]fit
}

// fit is a fitted model, with the settings that gave it.
type fit struct{ settings, model any }

// fitOnce returns the cached model if it was fitted with the same settings, and otherwise calls train. The type of
// settings identifies the algorithm.
func fitOnce[Model any](t *Trainer, settings any, train func() Model) Model {
	if t.latest == nil {
		t.latest = map[reflect.Type]fit{}
	}
	kind := reflect.TypeOf(settings)
	if t.latest[kind].settings != settings {
		delete(t.latest, kind) // frees the old model before the new model is fitted
		t.latest[kind] = fit{settings, train()}
	}
	return t.latest[kind].model.(Model)
}

// itemsOf returns the items of a user that models learn from, and their weights. That is a row of the matrix of watches.
func (t *Trainer) itemsOf(user int) ([]int32, watchlog.Weights) {
	items, _ := t.Counted(user)
	return items, t.CountedWeights(user)
}

// usersOf returns the users who have a counted watch of an item, and the weights. That is a column of the matrix.
func (t *Trainer) usersOf(item int) ([]int32, watchlog.Weights) {
	return t.Audience(item), t.AudienceWeights(item)
}

// lines gives the rows or the columns of the matrix of watches. It is Trainer.itemsOf or Trainer.usersOf.
type lines func(int) ([]int32, watchlog.Weights)

// squaredNorm returns the sum of the squares of the weights of an item's watches. Without weights, that is their number.
func (t *Trainer) squaredNorm(item int) float64 {
	return t.AudienceWeights(item).SumOfSquares(len(t.Audience(item)))
}

// since returns the time at which a window begins.
func (t *Trainer) since(window time.Duration) int64 {
	if window == Unbounded {
		return math.MinInt64
	}
	return t.End - window.Milliseconds()
}

// lists makes n lists in parallel. Each worker has its own topK, to which it offers the candidates of a list.
func (t *Trainer) lists(task string, n, keep int, newWorker func() func(row int, best *topK)) [][]Scored {
	all := make([][]Scored, n)
	t.InParallel(task, n, func() func(int) {
		offer := newWorker()
		best := newTopK(len(t.Items), keep)
		return func(row int) {
			offer(row, best)
			all[row] = best.take()
		}
	})
	return all
}

// itemLists makes a list for each item. An item is never in its own list.
func (t *Trainer) itemLists(task string, keep int, newWorker func() func(item int, best *topK)) [][]Scored {
	return t.lists(task, len(t.Items), keep, func() func(int, *topK) {
		offer := newWorker()
		return func(item int, best *topK) {
			best.exclude(int32(item))
			offer(item, best)
		}
	})
}

// userLists makes a list for each user, of items that the user has not watched.
func (t *Trainer) userLists(task string, keep int, newWorker func() func(user int, best *topK)) [][]Scored {
	return t.lists(task, len(t.Users), keep, func() func(int, *topK) {
		offer := newWorker()
		return func(user int, best *topK) {
			best.exclude(t.Watched(user)...)
			offer(user, best)
		}
	})
}
