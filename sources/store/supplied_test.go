package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/sources"
)

// deaf is a store that ignores its context.
type deaf struct {
	release chan struct{}
	calls   atomic.Int64
}

func (d *deaf) Get(_ context.Context, keys []string) []sources.Result {
	d.calls.Add(1)
	<-d.release
	return make([]sources.Result, len(keys))
}

func (d *deaf) Swap(_ context.Context, key string, _, _ []byte) (bool, error) {
	if key == "panic" {
		panic("a bug")
	}
	d.calls.Add(1)
	<-d.release
	return true, nil
}

func TestASuppliedStoreThatHangsGathersFewCalls(t *testing.T) {
	for name, call := range map[string]func(context.Context, Store) error{
		"reads": func(ctx context.Context, s Store) error { return ReadAll(ctx, s, Key{})[0].Err },
		"swaps": func(ctx context.Context, s Store) error { return s.Write(ctx, []Write{{Op: Swap}})[0].Err },
	} {
		synctest.Test(t, func(t *testing.T) {
			own := &deaf{release: make(chan struct{})}
			s := Supplied(own)
			var err error
			for range 3 * maxAbandoned {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				err = call(ctx, s)
				cancel()
			}
			if own.calls.Load() != maxAbandoned || !errors.Is(err, errStuck) {
				t.Errorf("%d %s hang, and the last gave %v", own.calls.Load(), name, err)
			}
			close(own.release)
			synctest.Wait()
			if err := call(t.Context(), s); err != nil {
				t.Errorf("once the %s have returned, another gives %v", name, err)
			}
		})
	}
}

func TestAPanicInASuppliedSwapIsAnError(t *testing.T) {
	outcome := Supplied(&deaf{}).Write(t.Context(), []Write{{Op: Swap, Key: Key{Name: "panic"}}})[0]
	if outcome.Done || outcome.Err == nil || !strings.Contains(outcome.Err.Error(), "a bug") {
		t.Errorf("the swap gave %v", outcome)
	}
}
