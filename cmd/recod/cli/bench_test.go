package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

// benchSite has a scene whose counts are known: of a, b and c, user 7 has watched b, and b has no title.
func benchSite(t *testing.T) *site {
	s := newSite(t)
	s.save("site.yaml", strings.NewReplacer(
		"ttl: 50ms", "ttl: 1h",
		`key: "his_{ukey}"`, `key: "his_{ukey}", tiers: [embedded]`,
		"merge: sum", `limit: 3
    steps:
      - {filter: 'video.title != ""', name: titled}
      - {score: item.score * 2, when: 'params.uid == "7"'}
      - {sort: item.id, when: 'params.uid == "nobody"'}`,
	).Replace(siteRules))
	return s
}

func (s *site) bench(requests string, flags ...string) (r benchReport, notes string) {
	s.t.Helper()
	status, stdout, stderr := s.run(requests, append([]string{"bench", "home", "--requests", "-", "--json"}, flags...)...)
	if status != 0 {
		s.t.Fatalf("status %d: %s", status, stderr)
	}
	s.must(json.Unmarshal([]byte(stdout), &r))
	return r, stderr
}

func TestBenchCountsEachSourceAndStep(t *testing.T) {
	// More passes than there are rounds, and not a multiple of them.
	r, notes := benchSite(t).bench("home?uid=7\nother?x=1\nhome?uid=8&limit=1\n", "--passes", "103")
	got := fmt.Sprintf("%s%+v\n%+v\n", notes, r.Cold.Outcomes, r.Warm.Outcomes)
	var shares, total float64
	for _, s := range r.Sources {
		got += fmt.Sprintf("%s: ran %g, keys %g, cached %g\n", s.Name, s.Ran, s.Keys, s.Cached)
		shares, total = shares+s.Share, total+float64(s.Time)
	}
	for _, p := range r.Parts {
		shares, total = shares+p.Share, total+float64(p.Time)
		if p.Flow != nil {
			got += fmt.Sprintf("%s: ran %g, %g to %g %s\n", p.Name, p.Ran, p.In, p.Out, p.Place[strings.LastIndexByte(p.Place, '/')+1:])
		}
	}
	const want = `note: skipping 1 request for "other"
{Requests:2 Items:3 Degraded:0 Short:1 Refused:0}
{Requests:206 Items:309 Degraded:0 Short:103 Refused:0}
account: ran 1, keys 0, cached 0
ukey: ran 1, keys 0, cached 0
history: ran 1, keys 1, cached 0
hot: ran 1, keys 1, cached 1
video: ran 1, keys 2.5, cached 1
merge: ran 1, 3 to 3
never: ran 1, 3 to 2.5
titled: ran 1, 2.5 to 2 site.yaml:17:9
score: ran 0.5, 2 to 2 site.yaml:18:9
page: ran 1, 2 to 1.5
`
	got = strings.ReplaceAll(got, " \n", "\n")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if math.Abs(shares-1) > 1e-6 || math.Abs(total-float64(r.Total)) > 1e-6 {
		t.Errorf("the shares add up to %g, and the times to %g of %g", shares, total, r.Total)
	}
}

func TestRequestsAreReadWhateverEndsTheirLines(t *testing.T) {
	s := benchSite(t)
	for _, end := range []string{"\n", "\r\n", "\r"} {
		if r, _ := s.bench(strings.Repeat("home?uid=7"+end, 3), "--passes", "1"); r.Cold.Requests != 3 {
			t.Errorf("%q: %d requests", end, r.Cold.Requests)
		}
	}
}

func TestBenchPrintsTables(t *testing.T) {
	_, stdout, stderr := benchSite(t).run("home?uid=7", "bench", "home", "--requests", "-", "--duration", "1ms")
	for _, line := range []string{
		`home, rules \w+: 1 request, one at a time`,
		`cold +1 .* 0 +1 +0`,
		`hot +[\d.]+ +[\d.]+% +100.0% +1.0 +100.0% +0.0`,
		`when +[\d.]+ +[\d.]+% +100.0% *`,
		`titled +[\d.]+ +[\d.]+% +100.0% +2.0 +2.0 +\S+site.yaml:17:9`,
	} {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(stdout) {
			t.Errorf("no line is %s:\n%s%s", line, stdout, stderr)
		}
	}
}

func TestBenchSaysWhatIsWrong(t *testing.T) {
	s := benchSite(t)
	nowhere := filepath.Join(s.data, "nowhere")
	for _, c := range []struct {
		requests, line, want string
		status               int
	}{
		{"home", "home", "--requests FILE is required", 2},
		{"home", "home --requests - --passes 0", "at least 1", 2},
		{"home", "home --requests - --duration 0s", "more than 0", 2},
		{"home", "home --requests - --passes 1 --duration 1s", "not both", 2},
		{"home", "hom --requests -", `did you mean "home"?`, 1},
		{"# none\n", "home --requests -", "there are no requests", 1},
		{"hom\nother\n", "home --requests -", `they are for "hom" and "other"`, 1},
		{"home\nhome?usid=7\n", "home --requests -", `standard input:2: unknown param "usid"`, 1},
		{"home?cursor=x", "home --requests -", "standard input:1: ", 1},
		{"home", "home --requests - --passes 1 --data " + nowhere, "check --data", 1},
	} {
		var out strings.Builder
		args := append([]string{"bench", "-r", s.rules, "--data", s.data}, strings.Fields(c.line)...)
		if status := Run(args, strings.NewReader(c.requests), &out, &out); status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("%q, %s: status %d\n%s", c.requests, c.line, status, &out)
		}
	}
	if _, err := os.Stat(nowhere); err == nil {
		t.Error("it has made a data directory")
	}
}

func TestBenchCountsPagesThatAreDegradedOrRefused(t *testing.T) {
	s := benchSite(t)
	// Both lists are stored, so reading one as a text fails.
	s.load("history", "key,item\n8,a\n9,a\n")
	s.save("site.yaml", strings.NewReplacer(
		"sources:", `sources:
  optional: {type: text, key: "his_{params.uid}", when: 'params.uid == "8"'}
  needed: {type: text, key: "his_{params.uid}", when: 'params.uid == "9"', on_error: fail}`,
		"merge: sum", `steps: [filter: item.id != optional, filter: item.id != needed]`,
	).Replace(siteRules))
	r, notes := s.bench("home?uid=7\nhome?uid=8\nhome?uid=9\n", "--passes", "2")
	if r.Warm.Degraded != 2 || r.Warm.Refused != 2 || !strings.Contains(notes, "the first failure was") || !strings.Contains(notes, "optional") {
		t.Errorf("%+v\n%s", r.Warm.Outcomes, notes)
	}
	if status, _, stderr := s.run("home?uid=9", "bench", "home", "--requests", "-", "--passes", "1"); status != 1 || !strings.Contains(stderr, "needed") {
		t.Errorf("with every page refused: status %d\n%s", status, stderr)
	}
}

func TestBenchFillsNoSharedCache(t *testing.T) {
	redis, s := testservers.For(t, testservers.Redis), newSite(t)
	s.save("site.yaml", strings.NewReplacer(
		"stores: {", fmt.Sprintf("stores: {shared: {type: redis, servers: [%q]}, ", redis.Address),
		"key: hot", "key: hot, tiers: [{store: shared, ttl: 1h}, embedded]",
	).Replace(siteRules))
	r, notes := s.bench("home", "--passes", "3")
	keys, err := redis.Ask(t.Context(), "INFO", "keyspace")
	s.must(err)
	if r.Warm.Items != 9 || strings.Contains(keys, "keys=") || !strings.Contains(notes, "shared caches are bypassed") {
		t.Errorf("%d items, and Redis has %q\n%s", r.Warm.Items, keys, notes)
	}
}
