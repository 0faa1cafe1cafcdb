package drill

import (
	"fmt"
	"os"
	"strings"
)

var ruleTrials = []trial{
	{name: "limit in the rules", at: 1_000, past: 1_001, far: gib, refusal: "1000", try: func(s *site, n int) error {
		return s.rules("scenes: {a: {timeout: 1m, recall: [{name: all, from: params.ids}], limit: %d}}", n).run("query a --json ids="+numbered("v%d", ",", 2_000), nil, `"v999"`)
	}},
	{name: "diversify top", at: 1_000, past: 1_001, far: gib, refusal: "1000", try: diversifying("window: 100, top")},
	{name: "diversify window", at: 100, past: 101, far: gib, refusal: "100", slow: true, try: diversifying("top: 1000, window")},
	{name: "Bloom capacity", at: 1_000 * million, past: 1_000*million + 1, far: 2_000 * million, refusal: "1000000000", try: func(s *site, n int) error {
		return s.rules("blooms: {b: {store: embedded, capacity: %d}}", n).run("check", nil, "")
	}},
	{name: "features", at: 1_000, past: 1_001, far: 100_000, refusal: "limit of 1000 features", try: func(s *site, n int) error {
		const rules = "models: {m: {build: logistic, features: {%s}}}\nscenes: {a: {recall: [{name: all, from: params.ids}], steps: [model: m]}}"
		return s.rules(rules, numbered("f%d: item.rank", ", ", n)).run("check", nil, "")
	}},
	{name: "model file", at: 64 * mib, past: 64*mib + 1, far: 2 * gib, refusal: "limit of 64 MiB", slow: true, try: func(s *site, n int) error {
		const model = "tree\nversion=v4\nnum_tree_per_iteration=1\nmax_feature_idx=0\nend of trees\nend of parameters\n"
		s.must(os.WriteFile(s.path("model.txt"), []byte(model), 0o600))
		s.must(os.Truncate(s.path("model.txt"), int64(n)))
		return s.rules("models: {m: {file: model.txt, features: {a: 1}}}\nscenes: {a: {recall: [{name: all, from: params.ids}], steps: [model: m]}}").run("check", nil, "")
	}},
	{name: "rule file", at: 4 * mib, past: 4*mib + 1, far: 2 * gib, refusal: "limit of 4 MiB", try: func(s *site, n int) error {
		s.rules("%s", strings.Repeat("#", min(n, 5*mib))).must(os.Truncate(s.path("site.yaml"), int64(n)))
		return s.run("check", nil, "")
	}},
	{name: "nodes", at: 499_000, past: 500_001, far: 2 * million, refusal: "limit of 500000 nodes", slow: true, try: func(s *site, n int) error {
		return s.rules("monitors: {m: {scene: home, may_degrade: [%s]}}\nsources: {h: {type: list, key: h}}", strings.Repeat("h,", n)).run("check", nil, "")
	}},
	{name: "aliases", at: 13, past: 19, far: 60, refusal: "limit of 500000 nodes", try: func(s *site, doublings int) error {
		text := "params:\n  p0: &a0 {type: text}\n"
		for i := range doublings {
			text += fmt.Sprintf("  p%d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n", i+1, i)
		}
		return s.rules("%s", text).run("check", nil, "")
	}},
	{name: "depth of a file", at: 64, past: 65, far: 9_000, refusal: "64 deep", try: func(s *site, n int) error {
		return s.rules("params: {p: %s{type: text}%s}", strings.Repeat("{<<: ", n-3), strings.Repeat("}", n-3)).run("check", nil, "")
	}},
	{name: "chain of sources", at: 1_000, past: 1_001, far: 50_000, refusal: "1000", try: func(s *site, n int) error {
		var chain strings.Builder
		for i := range n - 1 {
			fmt.Fprintf(&chain, "  s%d: {value: s%d}\n", i, i+1)
		}
		return s.rules("sources:\n%s  s%d: {value: params.uid}", &chain, n-1).run("check", nil, "")
	}},
	{name: "steps", at: 1_000, past: 1_001, far: 100_000, refusal: "limit of 1000 steps", try: func(s *site, n int) error {
		return s.withSteps(strings.Repeat("    - score: item.score + 1\n", n), `"score":1000.0`)
	}},
	{name: "expression", at: 500, past: 501, far: million, refusal: "limit of 500 nodes", try: func(s *site, n int) error {
		return s.withSteps("    - score: "+strings.Repeat("-", 1-n%2)+"1"+strings.Repeat("+1", (n-1)/2), `"score":248`)
	}},
	{name: "brackets in an expression", at: 400, past: 3 * million, refusal: "nesting depth", slow: true, try: func(s *site, n int) error {
		return s.withSteps("    - score: "+strings.Repeat("(", n)+"7"+strings.Repeat(")", min(n, 400)), `"score":7`)
	}},
	{name: "elements built", at: 249_000, past: 251_000, far: 2 * gib, refusal: "memory budget", try: func(s *site, n int) error {
		return s.withSteps(fmt.Sprintf("    - score: len(len(item.id)..%d)", n), fmt.Sprint(`"score":`, n))
	}},
	{name: "bytes built", at: 124_000, past: 126_000, far: 2 * gib, refusal: "memory budget", try: func(s *site, n int) error {
		return s.withSteps(fmt.Sprintf(`    - filter: repeat(item.id, %d) != ""`, n), `"id":"a"`)
	}},
	{name: "matches", at: 1_000, past: 1_050, far: 100_000, refusal: "the limit for this pattern", try: func(s *site, n int) error {
		return s.withSteps(fmt.Sprintf(`    - filter: repeat(item.id, %d) matches "a{1000}"`, n), `"id":"a"`)
	}},
}

// withSteps asks for a scene that has these steps, and the one candidate a.
func (s *site) withSteps(steps, want string) error {
	s.rules("scenes:\n  a:\n    timeout: 1m\n    recall: [{name: all, from: params.ids}]\n    steps:\n%s", steps)
	return s.run("query a ids=a --json", nil, want)
}

func diversifying(options string) func(*site, int) error {
	return func(s *site, n int) error {
		s.rules("").load("hot", rows("item", "v%d", 1_000)).load("video", rows("key,vec", "v%d,%[1]d|1|-1%[1]d|500", 1_000))
		s.rules("scenes: {a: {timeout: 1m, recall: [hot], limit: 1000, steps: [diversify: {by: video.vec, method: dpp, %s: %d}]}}", options, n)
		return s.run("query a --json", nil, `"v999"`)
	}
}
