package nearest

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/changelog"
	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// site is a Copy of the items a, b and c. It is not started, so a test can poll and rebuild in the order that it needs.
type site struct {
	*Copy
	t      *testing.T
	log    *changelog.Log
	stored map[string]bool
	// afterRead, unless it is nil, is called once, when the next read has its cells.
	afterRead func()
}

func newSite(t *testing.T) *site {
	s := &site{t: t, log: changelog.Open(scratch.New(time.Now), "log:"), stored: map[string]bool{"a": true, "b": true, "c": true}}
	schema := value.NewSchema(value.RecordType, []value.Field{{Name: "v", Type: value.VectorType, Default: value.Zero(value.VectorType)}})
	read := func(_ context.Context, ids []string) ([]*value.Cell, error) {
		cells := slices.Repeat([]*value.Cell{schema.Absent}, len(ids))
		for i, id := range ids {
			if s.stored[id] {
				cells[i] = value.Heap.NewCell(value.Value{Ref: []float64{1, 2}})
			}
		}
		if after := s.afterRead; after != nil {
			s.afterRead = nil
			after()
		}
		return cells, nil
	}
	s.Copy = NewCopy(Source{
		Declared: &plan.VectorIndex{Name: "x", Records: []plan.IndexedRecord{{}}, Refresh: time.Second, MaxAge: time.Hour},
		List:     func(context.Context) ([]string, error) { return slices.Collect(maps.Keys(s.stored)), nil },
		Records:  []Records{{Schema: schema, Read: read}},
		Logs:     []*changelog.Log{s.log},
	}, store.Environment{Logger: slog.New(slog.DiscardHandler), Metrics: metrics.New()})
	t.Cleanup(func() { s.must(s.Close()) })
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) build() {
	s.t.Helper()
	s.must(s.rebuild(s.t.Context()))
}

// remove deletes an item, and has the index follow.
func (s *site) remove(id string) {
	delete(s.stored, id)
	s.must(s.log.Append(s.t.Context(), []string{id}))
	s.poll(s.t.Context())
}

func (s *site) expectVectors(want int) {
	s.t.Helper()
	if got := s.Current().Len(); got != want {
		s.t.Errorf("the index has %d vectors, want %d", got, want)
	}
}

func TestADeleteAfterAResetNeedsNoRebuild(t *testing.T) {
	s := newSite(t)
	s.build()
	s.must(s.log.Reset(t.Context()))
	s.remove("a")
	s.expectVectors(2)
}

func TestARebuildKeepsTheDeletesOnBothSidesOfAReset(t *testing.T) {
	s := newSite(t)
	s.build()
	s.afterRead = func() {
		s.remove("a")
		s.must(s.log.Reset(t.Context()))
		s.remove("b")
	}
	s.build()
	s.expectVectors(1)
}

// erase deletes an item as an erasure does, which names it in no log.
func (s *site) erase(id string) {
	delete(s.stored, id)
	s.Forget([]string{id})
}

func TestAnErasedItemLeavesEveryBuildUnderWay(t *testing.T) {
	s := newSite(t)
	s.afterRead = func() { s.erase("a") }
	s.build()
	s.expectVectors(2)
	s.afterRead = func() {
		s.erase("b")
		s.expectVectors(1)
		s.poll(t.Context())
	}
	s.build()
	s.expectVectors(1)
}

func TestAReadThatBeganBeforeAnErasureDoesNotUndoIt(t *testing.T) {
	s := newSite(t)
	s.build()
	s.must(s.log.Append(t.Context(), []string{"a"}))
	s.afterRead = func() { s.erase("a") }
	for range 2 {
		s.poll(t.Context())
		s.expectVectors(2)
	}
}

func TestAForgottenItemReturnsIfItStillHasAVector(t *testing.T) {
	s := newSite(t)
	s.build()
	s.Forget([]string{"a"})
	s.poll(t.Context())
	s.expectVectors(3)
}

func TestABuildThatFailsIsRetriedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		var attempts atomic.Int64
		var isUp atomic.Bool
		s.source.List = func(context.Context) ([]string, error) {
			attempts.Add(1)
			if !isUp.Load() {
				return nil, store.ErrDenied
			}
			return []string{"a"}, nil
		}
		s.Start()
		time.Sleep(10 * time.Minute)
		if attempts.Load() > 100 {
			t.Errorf("there were %d builds in 10 minutes", attempts.Load())
		}
		isUp.Store(true)
		time.Sleep(longestRetryPause + time.Second)
		s.expectVectors(1)
	})
}
