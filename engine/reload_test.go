package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/rules"
)

func (s *site) reload(rules string) {
	s.t.Helper()
	s.save(rules)
	if err := s.Reload(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func TestAGoodEditKeepsTheCacheAndABadOneChangesNothing(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		s.expect("h a")
		s.reload(flow + "    {recall: [hot], limit: 1}")
		s.expect("h")
		s.main.expect(t, "hot")

		for _, bad := range []string{flow + "    {recall: [hott]}", ""} {
			s.save(bad)
			if !s.Changed() {
				t.Error("the edit is not seen")
			}
			err := s.Reload(t.Context())
			if _, isProblems := errors.AsType[rules.Problems](err); err == nil || isProblems != (bad != "") {
				t.Errorf("the error is %v", err)
			}
			if s.Changed() {
				t.Error("an edit that was refused would be tried again and again")
			}
			s.expect("h")
		}
		ok, failed := s.metric("recod_reloads_total", "ok"), s.metric("recod_reloads_total", "failed")
		if ok != 1 || failed != 2 || s.metric("recod_last_reload_successful") != 0 {
			t.Errorf("%v reloads are counted as ok, and %v as failed", ok, failed)
		}
	}, "recall: [hot]")
}

func TestAnEditToARecordIsNotServedFromTheOldCache(t *testing.T) {
	const rules = `
sources:
  hot: {type: list, key: editors}
  video: {type: record, key: "%s_{item.id}", fields: {%s}}
scenes: {home: {timeout: 1m, recall: [hot], only: [video.quality == %v]}}`
	synctest.Test(t, func(t *testing.T) {
		s := open(t, fmt.Sprintf(rules, "v", "quality: number", 0.5), flowData())
		s.expect("e")
		s.reload(fmt.Sprintf(rules, "v", "author: text, quality: number", 0.5))
		s.expect("e")
		s.reload(fmt.Sprintf(rules, "w", "author: text, quality: {type: number, default: 0}", 0))
		s.expect("e")
		s.reload(fmt.Sprintf(rules, "w", "author: text, quality: number", 0))
		s.expect("")
		s.reload(fmt.Sprintf(rules, "w", "author: text, quality: {type: number, default: 3}", 3))
		s.expect("e")
	})
}

func TestAHalfSavedFileIsNotLoaded(t *testing.T) {
	const half, rest = flow + "    recall: [hot]\n", "    never: [editors, '\"h\"']\n"
	inFlow(t, func(t *testing.T, s *site) {
		s.save(half)
		time.AfterFunc(50*ms, func() { s.save(half + rest) })
		if err := s.Reload(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.expect("a")
	}, "recall: [editors]")
}

func TestReloadsUnderLoadDropNoRequest(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		var clients sync.WaitGroup
		end := time.Now().Add(2 * time.Second)
		for client := range 8 {
			clients.Go(func() {
				for n := 0; time.Now().Before(end); n++ {
					if got := s.ask(fmt.Sprintf("uid=%d.%d", client, n)); got != "h a" && got != "e" {
						t.Errorf("the page is %q", got)
					}
				}
			})
		}
		for i := 0; time.Now().Before(end); i++ {
			// A new size makes a new cache, and closes the old one.
			s.reload(strings.Replace(preamble, "4MiB", fmt.Sprint(1+i%3, "MiB"), 1) + flow +
				fmt.Sprintf("    {recall: [personal, %s]}", []string{"editors", "hot"}[i%2]))
		}
		clients.Wait()
	}, "recall: [personal, hot]")
}

func TestCloseWaitsForRequestsUnderWay(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		var request sync.WaitGroup
		request.Go(func() { s.expect("h a") })
		synctest.Wait()
		start := time.Now()
		if err := s.Close(); err != nil || time.Since(start) != 10*ms {
			t.Errorf("Close returned %v after %v", err, time.Since(start))
		}
		request.Wait()
		if _, err := s.page(); !errors.Is(err, engine.ErrUnavailable) {
			t.Errorf("after Close the error is %v", err)
		}
	}, "recall: [hot]")
}

func TestAReloadIsTriedAgainIfAStoreDidNotOpen(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		// The rule file stands where the store wants a directory.
		s.save("stores: {disk: {type: embedded, path: site.yaml/disk.db}}\ndefaults: {tiers: [disk]}" + flow + "    recall: [editors]")
		if err := s.Reload(t.Context()); err == nil || s.Changed() {
			t.Errorf("Reload returned %v, and Changed %v", err, s.Changed())
		}
		s.expect("h a")
		time.Sleep(6 * time.Second)
		if !s.Changed() {
			t.Error("the reload is not due again")
		}
	}, "recall: [hot]")
}

func TestUndoingAnEditDoesNotBringBackCachedHistory(t *testing.T) {
	cached := strings.Replace(liveRules, `"h_{account}"`, `"h_{account}", tiers: [{store: local, ttl: 1h}, main]`, 1)
	for name, edited := range map[string]string{
		"the cache is dropped":  strings.Replace(cached, "{store: local, ttl: 1h}, ", "", 1),
		"the source is renamed": strings.ReplaceAll(cached, "history", "watched"),
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, cached, map[string][]byte{"a_ann": text("7"), "h_7": list("a")})
			s.expect("a", "login=ann")
			s.reload(edited)
			if err := s.watch("c"); err != nil {
				t.Fatal(err)
			}
			s.reload(cached)
			s.expect("c a", "login=ann")
		})
	}
}

func TestTheMetricsOfWhatAReloadRemovesGo(t *testing.T) {
	const rules = `
params: {login: text}
stores: {local: {size: 4MiB}, cache_NAME: {type: local, size: 1MiB}}
defaults: {tiers: [{store: cache_NAME, ttl: 1m}, main]}
sources:
  list_NAME: {type: list, key: "h_{params.login}"}
  broken_NAME: {type: list, key: broken}
events: {event_NAME: {prepend: list_NAME}}
scenes:
  home: {recall: [list_NAME, broken_NAME], fields: {field_NAME: "int(item.id)"}}
  scene_NAME: {recall: [list_NAME]}`
	synctest.Test(t, func(t *testing.T) {
		s := open(t, strings.ReplaceAll(rules, "NAME", "gone"), map[string][]byte{"h_ann": list("a")})
		s.main.change(func() { s.main.failing = []string{"broken"} })
		s.expect("a | broken_gone fields.field_gone", "login=ann")
		if err := s.Record(t.Context(), engine.Event{Name: "event_gone", Params: map[string]any{"login": "ann"}, Item: "b"}); err != nil {
			t.Fatal(err)
		}
		s.reload(strings.ReplaceAll(rules, "NAME", "kept"))
		synctest.Wait()
		families, err := s.registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		for _, family := range families {
			if strings.Contains(family.String(), "_gone") {
				t.Errorf("a removed name is still in %v", family)
			}
		}
		if pages := s.metric("recod_requests_total", "degraded", "home"); pages != 1 {
			t.Errorf("the scene that stays has a count of %v", pages)
		}
	})
}
