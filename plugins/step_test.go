package plugins

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

func TestAPluginScoresOrdersDropsAndLabels(t *testing.T) {
	inBothRuntimes(t, func(t *testing.T, puppet string) {
		s := newSite(t).open(puppet, `fields: {said: item.said}, steps: [
    sort: item.id,
    plugin: {name: p, inputs: {do: params.do, x: 'item.id == "b" ? 5 : 1'}, with: {factor: 2}}]`)
		s.expect("", "c b a")
		s.expect("score", "b c a") // ties keep their order
		s.expect("keep 2 0", "a c")
		s.expect("score+keep 0 1", "c b")
		s.expect("nan+keep 1 2", "b a")
		s.expect("keep", "")
		if page, _ := s.page("home", "score+keep 0 1"); page.Items[0].Score != 2 || page.Items[1].Score != 10 {
			t.Errorf("the scores are %+v", page.Items)
		}
		for do, want := range map[string]string{"batch": "[c b a] [1 5 1] 2031 42", "": "nothing", "batch+fail no": "nothing"} {
			if got := s.said(do); got != want {
				t.Errorf("after %q it said %q, want %q", do, got, want)
			}
		}
	})
}

func TestInputsThatAreMissingNilOrNotFinite(t *testing.T) {
	for inputs, want := range map[string]string{
		"":                                "[a b c] [7 7 7]",
		"x: params.x":                     "[a b c] [7 7 7]",
		"x: '[nil, 1, 2][item.rank - 1]'": "[a b c] [7 1 2]",
		"x: nil":                          "[a b c] [7 7 7]",
		"x: params.x ?? 2":                "[a b c] [2 2 2]",
		"x: 1 / (item.rank - 2)":          "[a c] [-1 1]",
	} {
		s := newSite(t).open(puppet(t, "process"), "fields: {said: item.said}, steps: [plugin: {name: p, inputs: {do: params.do, "+inputs+"}}]")
		if got := s.said("batch"); !strings.HasPrefix(got, want) {
			t.Errorf("with {%s} the batch is %q, want %q", inputs, got, want)
		}
	}
}

func TestEveryTypeGoesThroughAPluginToLaterSteps(t *testing.T) {
	s := newSite(t).open(fmt.Sprintf("command: [%q]", plugintest.Program(t, "plugins/plugintest/mirror")), `
    steps: [
      plugin: {name: p, with: {weight: 0, 标签: 007, reverse: no, fail_with: ""},
        inputs: {n: item.rank, t: now(), f: item.rank > 1, s: params.do, l: item.sources, v: 'item.rank > 2 ? nil : [1, item.rank]', seen: params.ids}},
      filter: item.f and "ids" in item.l],
    fields: {n: item.n, t: item.t, s: item.s, l: item.l, v: item.v, ids: item.ids, request: item.request}`)
	page, err := s.page("home", "")
	must(t, err)
	const want = "map[ids:007b l:[ids] n:2 request:[1.935792e+12 0 42 3] s: t:2031-05-06 00:00:00 +0000 UTC v:[1 2]]"
	if got := fmt.Sprint(page.Items[0].Fields); got != want || len(page.Items) != 2 {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAPerItemPluginOnlyFilters(t *testing.T) {
	reversing := guest{Description: "per_item: true", Reply: plugintest.Keeps(2, 1, 0)}
	newSite(t).with(reversing).open("wasm: p.wasm", "steps: [sort: 'item.id == \"b\"', plugin: p]").expect("", "b a c")
}

func TestFallbackGoesThroughAPluginToo(t *testing.T) {
	s := newSite(t).with(guest{Reply: plugintest.Keeps(1)}).open("wasm: p.wasm", `fallback: ['["x", "y"]'], `+justP)
	s.expect("", "b y")
}

func TestAFailingStepIsSkippedOrFailsAsConfigured(t *testing.T) {
	for step, want := range map[string]string{
		"plugin: p":                           "a b c | p",
		"{plugin: p, name: mine}":             "a b c | mine",
		"plugin: {name: p, on_error: skip}":   "a b c | p",
		"plugin: {name: p, on_error: fail}":   "error: p failed, and the scene cannot be served without it",
		"{plugin: p, when: params.do != nil}": "a b c",
	} {
		newSite(t).with(guest{Reply: plugintest.Keeps(3)}).open("wasm: p.wasm", "steps: ["+step+"]").expect("", want)
	}
}

func TestAPluginThatMustNotFailIsNotGivenZeroForAFailedSource(t *testing.T) {
	for _, c := range []struct{ source, step, want string }{
		{"", "", "a b c | age"},
		{"", ", on_error: fail", "error: age failed, and the scene cannot be served without it"},
		{", on_error: degrade", ", on_error: fail", "a b c | age"},
	} {
		s := newSite(t).with(guest{Description: "inputs: {age: number}"})
		s.save("sources.yaml", []byte("sources: {age: {value: 'int(params.do)'"+c.source+"}}"))
		s.open("wasm: p.wasm", "steps: [plugin: {name: p, inputs: {age: age}"+c.step+"}]").expect("not a number", c.want)
	}
}

func TestABatchPastTheLimitDoesNotRestThePlugin(t *testing.T) {
	s := newSite(t).with(guest{Description: "inputs: {l: list}"}).open("wasm: p.wasm", "steps: [plugin: {name: p, inputs: {l: params.ids}}]")
	var ids []string
	for i := range 2000 {
		ids = append(ids, fmt.Sprint(i))
	}
	for range 10 {
		page, err := s.Recommend(context.Background(), engine.Request{Scene: "home", Params: map[string]any{"ids": ids}})
		must(t, err)
		if !slices.Equal(page.Degraded, []string{"p"}) {
			t.Fatalf("degraded is %v", page.Degraded)
		}
	}
	s.expectLog("the batch is larger than the limit of 32 MiB")
	s.expect("", "a b c")
}

func TestOutputGoesToTheLogAtABoundedRate(t *testing.T) {
	inBothRuntimes(t, func(t *testing.T, puppet string) {
		s := newSite(t).open(puppet, asItsTold)
		s.expect("print 你好\x1b[2J", "a b c")
		s.awaitLog(`msg="plugin output" plugin=p line="你好\x1b[2J"`)
		s.expectLog("line=starting")
		testservers.Eventually(t, "lines are dropped", func() bool {
			s.expect("chatter", "a b c")
			return s.logged("dropped_before=") > 0
		})
		if lines := s.logged("line=chatter"); lines >= 1000 {
			t.Errorf("%d lines were logged", lines)
		}
	})
}

func TestMismatchesAreMistakesInTheRules(t *testing.T) {
	described := guest{Description: `
inputs: {published: time, v: {type: vector, default: []}, user: {type: text, once: true, default: ""}}
options: {days: {type: number, default: 1}}
outputs: {cluster: text}`}
	const sound = "inputs: {published: now()}"
	for _, c := range []struct{ plugin, steps, want string }{
		{"", "plugin: q", `unknown plugin "q"`},
		{"", "plugin: p", `needs the input "published", of type time`},
		{"", "plugin: {name: p, inputs: {publishd: now()}}", `did you mean "published"?`},
		{"", "plugin: {name: p, inputs: {published: item.id}}", "a time is needed"},
		{"", "plugin: {name: p, inputs: {published: now(), user: item.id}}", "once for the request"},
		{"", "plugin: {name: p, inputs: {published: now(), v: params.ids}}", "of type list, where a vector is needed"},
		{"", "plugin: {name: p, inputs: {published: now(), v: '[item.id]'}}", "of type list, where a vector is needed"},
		{"", "plugin: {name: p, inputs: {published: now(), days: 3}}", "write with: {days: VALUE}"},
		{"", "plugin: {name: p, " + sound + ", with: {day: 3}}", `no option "day"`},
		{"", "plugin: {name: p, " + sound + ", with: {days: soon}}", `"soon" is not a number`},
		{"", "plugin: {name: p, " + sound + ", on_error: retry}", `unknown on_error "retry"`},
		{"", "plugin: {name: p, " + sound + "}, cap: item.clustr", `did you mean "cluster"?`},
		{"", "set: {cluster: 1}, plugin: {name: p, " + sound + "}", "cannot become text"},
		{"wasm: q.wasm", "plugin: p, cap: item.anything", "run make"},
		{"wasm: .", "plugin: p", "is not a file"},
		{"wasm: rules.yaml", "plugin: p", "not a WebAssembly module"},
		{"wsam: p.wasm", "plugin: p", `did you mean "wasm"?`},
		{"timeout: 1s", "plugin: p", "needs one of wasm, command"},
		{"wasm: p.wasm, env: {A: b}", "plugin: p", "unknown key (hidden)"},
		{"wasm: p.wasm, memory: 64KiB", "plugin: p", "needs 128 KiB of memory to start, but its limit is 64 KiB"},
		{"wasm: p.wasm, sha256: abc", "plugin: p", "not a SHA-256 digest"},
		{"wasm: p.wasm, sha256: " + strings.Repeat("0", 64), "plugin: p", "not the one that the rules pin"},
		{"command: []", "plugin: p", "the command is empty"},
		{"command: [p.wasm]", "plugin: p", `write "./p.wasm"`},
		{"command: sh -c true", "plugin: p", "no shell runs the command"},
		{"command: [./p.wasm]", "plugin: p", "exec format error"},
	} {
		if c.plugin == "" {
			c.plugin = "wasm: p.wasm"
		}
		err := newSite(t).with(described).tryOpen(c.plugin, "steps: ["+c.steps+"]")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Count(err.Error(), "rules.yaml:") != 1 {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
