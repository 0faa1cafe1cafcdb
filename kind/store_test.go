package kind_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

func TestAStoreThatKeepsFailingOpensItsBreaker(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"an error":  func(context.Context) error { return errors.New("down") },
		"a panic":   func(context.Context) error { panic("a bug") },
		"a timeout": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).open(strings.Replace(baseRules, "label: one", "timeout: 20ms", 1))
			s.db.beforeGet(fail)
			const requests = 50
			for range requests {
				s.expect("!hot")
			}
			if gets := s.db.gets.Load(); gets == 0 || gets >= requests {
				t.Errorf("the store was called %d times", gets)
			}
			if open, failed := s.metric("recod_store_breaker_open"), s.metric("recod_store_errors_total"); open != 1 || failed != requests {
				t.Errorf("the metrics have %v breakers open and %v errors", open, failed)
			}
			s.db.before.Store(nil)
			testservers.Eventually(t, "the store is used again", func() bool { return len(s.page("hot").Items) == 3 })
		})
	}
}

func TestAFaultInOneKeyLeavesTheBreakerClosed(t *testing.T) {
	s := newSite(t).open(baseRules)
	for range 50 {
		if page := s.page("damaged"); len(page.Degraded) != 1 {
			t.Fatalf("the page is %+v", page)
		}
	}
	s.expect("a b c")
}

func TestAStoreIsReopenedOnlyWhenItsOptionsChange(t *testing.T) {
	s := newSite(t).open(baseRules)
	s.save("site.yaml", baseRules+"    limit: 2\n")
	s.reload()
	s.expect("a b")
	if opens := s.db.opens.Load(); opens != 1 {
		t.Errorf("after an edit elsewhere, the store had been opened %d times", opens)
	}
	s.save("site.yaml", strings.Replace(baseRules, "label: one", "label: two", 1))
	s.reload()
	s.Close()
	if opens, closes := s.db.opens.Load(), s.db.closes.Load(); opens != 2 || closes != 2 {
		t.Errorf("the store was opened %d times and closed %d", opens, closes)
	}
}
