package kind_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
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
			s.db.gets.Store(0)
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

func TestAReloadToAStoreThatDoesNotAnswerIsRefused(t *testing.T) {
	s := newSite(t).open(baseRules)
	s.db.beforeGet(func(context.Context) error { return errors.New("no such table") })
	s.save("site.yaml", strings.Replace(baseRules, "label: one", "label: typo", 1))
	expectError(t, s.Reload(t.Context()), "no such table")
}

// Shared caches and Bloom filters are valid only for the location that they were filled from.
func TestOnlyOptionsThatAreNotSecretMoveAStoresData(t *testing.T) {
	s := newSite(t)
	s.save("one.key", "1")
	s.save("two.key", "2")
	locationOf := func(options string) string {
		var catalog plan.Catalog
		if err := kind.AddTo(&catalog, []kind.Kind{s.db.kind()}); err != nil {
			t.Fatal(err)
		}
		file := rules.File{Path: filepath.Join(s.dir, "site.yaml"), Data: []byte(strings.Replace(baseRules, "label: one", options, 1))}
		p, _, err := rules.Load([]rules.File{file}, catalog)
		if err != nil {
			t.Fatal(err)
		}
		tier := p.Sources[0].Storage[0]
		return tier.Address() + tier.Store.Location()
	}
	first := locationOf("label: hunter2, password: x, key_file: one.key")
	if stored := `db fixed "736aee0f0976e04f"`; !strings.HasPrefix(first, stored) {
		t.Errorf("Bloom filters have stored %s, and the location is now %s", stored, first)
	}
	if other := locationOf("label: hunter2, password: y, key_file: two.key, timeout: 1s"); other != first {
		t.Errorf("new credentials moved the data from %s to %s", first, other)
	}
	if other := locationOf("label: other, password: x, key_file: one.key"); other == first || strings.Contains(first, "hunter2") {
		t.Errorf("the locations of two labels are %s and %s", first, other)
	}
}

func TestANewKeyFileReopensTheStoreUnderTheSameDigest(t *testing.T) {
	s := newSite(t)
	s.save("db.key", "1")
	s.open(strings.Replace(baseRules, "label: one", "key_file: db.key", 1))
	digest := s.page("hot").Rules
	s.save("db.key", "22")
	s.reload()
	if opens := s.db.opens.Load(); opens != 2 || s.page("hot").Rules != digest {
		t.Errorf("the store was opened %d times, and the digest went from %s to %s", opens, digest, s.page("hot").Rules)
	}
}

func TestACallThatHangsDoesNotHoldUpClose(t *testing.T) {
	s := newSite(t).open(strings.Replace(baseRules, "label: one", "timeout: 20ms", 1))
	s.db.beforeGet(func(context.Context) error { <-t.Context().Done(); return nil })
	s.expect("!hot")
	s.Close()
	if closes := s.db.closes.Load(); closes != 0 {
		t.Error("the store was closed during a call")
	}
}
