package bloom

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// slowToStop is a store whose reads fail a moment after their context ends.
type slowToStop struct {
	store.Store
	reading atomic.Int64
}

func (s *slowToStop) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	s.reading.Add(1)
	defer s.reading.Add(-1)
	<-ctx.Done()
	time.Sleep(time.Millisecond)
	store.Failing(ctx.Err()).Read(ctx, keys, deliver)
}

// The store may be closed as soon as its last user has returned.
func TestABatchDoesNotOutliveItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := &slowToStop{}
		f := Open(&plan.Bloom{Store: &store.Declaration{}, Capacity: 10, ErrorRate: 0.01}, home)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := f.batcher.submit(ctx, f.newGeneration(""), []string{"u"})
		if reading := home.reading.Load(); err == nil || reading != 0 {
			t.Errorf("submit gave %v, with %d reads under way", err, reading)
		}
	})
}
