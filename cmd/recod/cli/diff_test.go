package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// edited returns a directory with the site's rules, changed.
func (s *site) edited(before, after string) string {
	other := &site{t: s.t, rules: s.t.TempDir()}
	other.save("site.yaml", strings.Replace(siteRules, before, after, 1))
	return other.rules
}

func (s *site) diff(requests, newRules string, flags ...string) (status int, output string) {
	var out strings.Builder
	status = Run(append([]string{"diff", s.rules, newRules, "--requests", "-", "--data", s.data}, flags...), strings.NewReader(requests), &out, &out)
	return status, out.String()
}

const someRequests = "\ufeff# as people write them\r\nhome?uid=7\r\n\r\nhttp://localhost:8080/v1/recommend/home?limit=2\n" +
	`{"scene": "home", "params": {"skip": ["a", "b"]}}` + "\nhome?skip=a,b,c\n"

func TestDiff(t *testing.T) {
	s := newSite(t)
	// The pages go from "a c", "a b", "c" and "" to "c z", "c b", "c z" and "z".
	changed := s.edited("recall: [hot]", `recall: [hot, {from: '["z"]', name: extra, weight: 0.1}]`+"\n    steps: [filter: item.id != \"a\", sort: item.id == \"c\"]")
	status, output := s.diff(someRequests, changed)
	const want = `
home: 4 of 4 pages change (100.0%): 0 only in order or rows, and 0 get shorter. They overlap by 37.5%.
                    old     new    change
  short pages       3       3      +0
  items from extra  0.0%    42.9%  +42.9
  items from hot    100.0%  57.1%  -42.9
  pages with z      0       3      +3
  pages with c      2       3      +1      <b>C</b>
  pages with a      2       0      -2      追剧
`
	if status != 0 || !strings.HasSuffix(output, want) {
		t.Errorf("status %d:\n%s", status, output)
	}

	reversed, stricter := s.edited("merge: sum", "steps: [sort: item.id]"), s.edited("uid: text", "uid: {type: text, required: true}")
	for _, c := range []struct {
		requests, rules, flags, want string
		status                       int
	}{
		{someRequests, s.rules, "--max-changed 0", "home: none of 4 pages changes", 0},
		{someRequests, reversed, "--max-changed 50%", "2 of 4 pages change (50.0%): 1 only in order", 0},
		{someRequests, reversed, "--max-changed 49", "50.0% of the pages of home change, and --max-changed is 49%", 1},
		{someRequests, reversed, "--min-overlap 90%", "overlap by 87.5%, and --min-overlap is 90%", 1},
		{someRequests, reversed, "--json", `"changed":2,"reordered":1,"shorter":0,"overlap":0.875,"short":{"old":3,"new":3}`, 0},
		{someRequests, stricter, "--max-shorter 10%", "50.0% of the pages of home get shorter", 1},
		{someRequests, stricter, "", "the first failure with the new home was: param uid is required", 0},
		{someRequests, reversed, "--max-changed 0.2", "write 0.2% or 20%", 2},
		{"home\nhom\n", reversed, "", `standard input:2: unknown scene "hom"`, 1},
		{"uid,skip\n", reversed, "", "standard input:1: it is not a request", 1},
		{`{"scene": "home", "uid": 7}`, reversed, "", `params go in "params"`, 1},
		{`{"v": 2, "scene": "home", "more": 1}`, reversed, "", "it is in format 2", 1},
		{"", reversed, "", "no request gave any item", 1},
		{someRequests, reversed, "--data " + filepath.Join(s.data, "elsewhere"), "check --data", 1},
	} {
		if status, output := s.diff(c.requests, c.rules, strings.Fields(c.flags)...); status != c.status || !strings.Contains(output, c.want) {
			t.Errorf("%q %s: status %d\n%s", c.requests, c.flags, status, output)
		}
	}
}

func TestDiffDoesNotCallTheEndOfAFeedShort(t *testing.T) {
	s := newSite(t)
	s.save("more.yaml", "scenes: {feed: {recall: [hot], paging: true, timeout: 1m}}")
	var first struct{ Next string }
	_, stdout, _ := s.run("", "query", "feed", "limit=2", "--json")
	s.must(json.Unmarshal([]byte(stdout), &first))
	// The feed has three items, so its second page has one. A first page that is not full is still short.
	for request, want := range map[string]string{
		"feed?limit=2&cursor=" + first.Next: `"short":{"old":0,"new":0}`,
		"feed?limit=4":                      `"short":{"old":1,"new":1}`,
	} {
		if status, output := s.diff(request, s.rules, "--json"); status != 0 || !strings.Contains(output, want) {
			t.Errorf("%s: status %d\n%s", request, status, output)
		}
	}
}

// A log that was written in format 1 must be read for good.
func TestDiffReadsVersion1OfTheServedLog(t *testing.T) {
	const line = `{"v":1,"time":"2024-01-31T18:30:00Z","scene":"home","params":{"uid":"7"},"limit":1,"seed":5,` +
		`"experiments":{"e":"a"},"ids":["a"],"degraded":["x"],"rules":"3f9c1a70"}`
	s := newSite(t)
	if _, output := s.diff(line, s.edited("merge: sum", `steps: [filter: now().Year() != 2024 or item.id != "a"]`), "--json"); !strings.Contains(output, `"gainers":[{"id":"c"`) {
		t.Error(output)
	}
}

func TestTheServedLogCanBeRotatedAndAskedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", `
experiments: {e: {by: params.uid, arms: {only: 1}}}
scenes: {feed: {recall: [hot], paging: true, timeout: 1m, steps: [{shuffle: , when: experiments.e == "only"}]}}`)
	path := filepath.Join(s.data, "served.jsonl")
	d := s.serve("--served-log", path)
	var first struct{ Next string }
	_, _, text := d.fetch("POST", d.public+"/v1/recommend/feed?_token=hunter2", `{"uid": 7, "limit": 1}`)
	s.must(json.Unmarshal([]byte(text), &first))
	read := func(path string) string { text, _ := os.ReadFile(path); return string(text) }
	d.eventually("a line", func() bool { return read(path) != "" })
	s.must(os.Rename(path, path+".1"))
	s.must(d.process.Process.Signal(syscall.SIGHUP))
	d.awaitOutput("rules reloaded")
	second := d.page("feed?uid=7&cursor=" + first.Next)
	d.fetch("GET", d.public+"/v1/recommend/feed?bad=1", "")
	s.must(d.process.Process.Signal(syscall.SIGTERM))
	<-d.exited

	if old := read(path + ".1"); !strings.Contains(old, `"params":{"uid":7},"limit":1,"seed":`) || !strings.Contains(old, `"experiments":{"e":"only"},"ids":["`+idsIn(text)+`"]`) {
		t.Errorf("the first file has %s", old)
	}
	// Against rules that serve nothing, every item that was logged is a loser.
	empty := &site{t: t, rules: t.TempDir()}
	empty.save("site.yaml", "params: {uid: text}\nscenes: {feed: {recall: [], paging: true}}")
	_, output := s.diff(read(path), empty.rules)
	for id := range strings.FieldsSeq(second) {
		if !strings.Contains(output, "pages with "+id) || strings.Count(output, "pages with") != 2 || !strings.Contains(output, "1 of 1 page") {
			t.Errorf("the second page was %s, and is now:\n%s", second, output)
		}
	}
}

func TestExplainAndGraphOnTheCommandLine(t *testing.T) {
	s := newSite(t)
	s.save("more.yaml", `
experiments: {e: {by: ukey, arms: {a: 1, b: 0}}}
scenes: {end: {recall: [{from: hot, when: experiments.e == "b"}], rows: item.source, timeout: 1m}}
tests: {forced: {scene: end, arms: {e: b}, data: {hot: [x]}, expect: {rows: {hot: [x]}}}, wrong: {scene: end, expect: {rows: {hot: [x]}}}}`)
	s.expect("query home uid=7 --why b", "b was removed by never at "+filepath.Join(s.rules, "site.yaml")+":16:13, since it is in history.\n")
	s.expect("query home uid=7 --explain", "his_7")
	s.expect("query home uid=7 --explain", "site.yaml:16:13  dropped b\n")
	s.expect("query home --why z --json", `"why":"No item has the id or whole title \"z\"`)
	s.expect("query end --arm e=b", "row \"hot\": a b c\nexperiment e: b\n")
	s.expectFailure("query end --arm e=c", 1, `e has no arm "c"`)
	s.expect("test forced", "1 passed")
	s.expectFailure("test wrong", 1, "the rows should be [hot: x]")
	s.expect("check --graph", `flowchart LR
  n0(["params.passport"])
  n1[("account")]
  n2(["params.uid"])
  n3["ukey"]
`)
	s.expect("check --graph", `n4 -->|"never"| n10`)
}
