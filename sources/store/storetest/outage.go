package storetest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
)

// RunOutages freezes, kills and restarts all of a store's servers. Meanwhile calls must fail, and not
// hang or look like a miss, and afterwards they must work again.
func RunOutages(t *testing.T, s store.Store, all ...*testservers.Process) {
	fails := func(when string) {
		for range 8 {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			got := Get(ctx, s, "outage")
			written := s.Write(ctx, []store.Write{Put("unwritten", "x")})[0]
			cancel()
			if !strings.HasPrefix(got, "error: ") || written.Err == nil {
				t.Errorf("%s, a read gave %q and a write %v", when, got, written)
			}
		}
	}
	recovers := func(text string) {
		testservers.Eventually(t, "the store works "+text, func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return s.Write(ctx, []store.Write{Put("outage", text)})[0].Err == nil && Get(ctx, s, "outage") == text
		})
	}
	recovers("at first")
	for _, server := range all {
		server.Freeze()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if got := Get(ctx, s, "outage"); !strings.HasSuffix(got, context.DeadlineExceeded.Error()) { // and not the store's own timeout
		t.Errorf("a read that its context should have ended gave %q", got)
	}
	fails("while frozen")
	for _, server := range all {
		server.Thaw()
	}
	recovers("after a thaw")
	testservers.Group(all).Kill()
	fails("while dead")
	for _, server := range all {
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	recovers("after a restart")
}
