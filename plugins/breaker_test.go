package plugins

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"

	"github.com/recod/recod/internal/testservers"
)

const essential = "steps: [plugin: {name: p, on_error: fail, inputs: {do: params.do, x: 'now().UnixNano() / 1e9 + 0.5'}}]"

func (s *site) expectFailure(do string) {
	s.t.Helper()
	if got := s.ask(do); !strings.HasPrefix(got, "error: p failed") {
		s.t.Fatalf("after %q the page is %q", do, got)
	}
}

func TestWhatAPluginAnswersForSomeUsersFailsNoOther(t *testing.T) {
	inBothRuntimes(t, func(t *testing.T, puppet string) {
		for _, do := range []string{"fail no model", "panic", "nan", "keep 7"} {
			s := newSite(t).open(puppet, essential)
			for user := range 20 {
				s.expectFailure(fmt.Sprint(do, "+user ", user/2))
			}
			s.expect("keep 1", "b")
			s.expect("keep 2", "c")
			if refused := s.metric("errors_total", "breaker"); refused > 0 {
				t.Errorf("after %q, %v calls were refused", do, refused)
			}
		}
	})
}

func TestABatchThatKeepsBreakingAPluginIsRefusedAlone(t *testing.T) {
	for _, c := range []struct{ runtime, do, timeout string }{
		{"wasm", "exit", "1m"}, {"wasm", "hoard", "1m"}, {"wasm", "nan", "1m"}, {"wasm", "loop", "300ms"},
		{"process", "nan", "1m"}, {"process", "wait+fail late", "300ms"},
	} {
		t.Run(c.runtime+" "+c.do, func(t *testing.T) {
			s := newSite(t).open(puppet(t, c.runtime)+", timeout: "+c.timeout, essential)
			testservers.Eventually(t, "a call is refused", func() bool {
				s.expectFailure(c.do)
				return s.metric("errors_total", "breaker") > 0
			})
			refused := s.metric("errors_total", "breaker")
			s.await("keep 1", "b")
			if s.metric("errors_total", "breaker") > refused {
				t.Error("another user's call was refused")
			}
		})
	}
}

func TestABatchThatEndsAProcessDoesNotLengthenItsRestarts(t *testing.T) {
	s := newSite(t).open(puppet(t, "process"), essential)
	for crashes := 1; crashes <= 3; crashes++ {
		s.await("keep 1", "b")
		s.expectFailure("exit")
		testservers.Eventually(t, "the process is down", func() bool { return s.logged("restart_in=") == crashes })
	}
	if quick := s.logged("restart_in=100ms"); quick != 3 {
		t.Errorf("%d of 3 restarts were quick", quick)
	}
}

func TestAPluginThatAnswersNobodyIsRefusedInThatScene(t *testing.T) {
	for runtime, do := range map[string]string{"wasm": "loop", "process": "wait+fail late"} {
		t.Run(runtime, func(t *testing.T) {
			s := newSite(t).open(puppet(t, runtime)+", timeout: 200ms", asItsTold+"}\n  other: {timeout: 1m, recall: [params.ids], "+asItsTold)
			user := 0
			testservers.Eventually(t, "a new user's call is refused", func() bool {
				user++
				s.expect(fmt.Sprint(do, "+user ", user), "a b c | p")
				return s.metric("errors_total", "breaker") > 0
			})
			if open := s.metric("breaker_open", "p"); user <= 5 || open != 1 {
				t.Errorf("after %d users the breaker's gauge is %v", user, open)
			}
			s.expectLog("a plugin is failing every call")

			refused := s.metric("errors_total", "breaker")
			_, err := s.page("other", "")
			must(t, err)
			if s.metric("errors_total", "breaker") > refused {
				t.Error("a call of the other scene was refused")
			}

			s.await("keep 1", "b")
			if open := s.metric("breaker_open", "p"); open != 0 {
				t.Errorf("the breaker's gauge is %v", open)
			}
		})
	}
}

func TestTheSeriesOfARemovedPluginGo(t *testing.T) {
	s := newSite(t).with(guest{}).open("wasm: p.wasm", justP)
	hasSeries := func() bool {
		families, err := s.registry.Gather()
		must(t, err)
		return slices.ContainsFunc(families, func(f *dto.MetricFamily) bool { return strings.HasPrefix(f.GetName(), "recod_plugin_") })
	}
	if !hasSeries() {
		t.Fatal("the plugin has no series")
	}
	s.save("rules.yaml", []byte(strings.Replace(rulesOf("", "steps: []"), "plugins: {p: {}}", "", 1)))
	must(t, s.Reload(t.Context()))
	testservers.Eventually(t, "the series have gone", func() bool { return !hasSeries() })
}
