package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

func (s *site) eval(log string, args ...string) (r evalReport, notes string) {
	s.t.Helper()
	_, stdout, stderr := s.run(log, append([]string{"eval", "-", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		s.t.Fatal(stderr)
	}
	return r, stderr
}

func (s *site) evalFifth(log string, args ...string) (r evalReport, notes string) {
	s.t.Helper()
	return s.eval(log, append(args, "--split", "fifth")...)
}

// expectHits checks the names of the rows, each with its hit rate.
func expectHits(t *testing.T, r evalReport, want string) {
	t.Helper()
	var got []string
	for _, row := range r.Rows {
		got = append(got, fmt.Sprintf("%s %.3g", row.Name, row.HitRate.Value))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the rows are %q, want %s", got, want)
	}
}

func expectNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-4) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestTheMeasuresOfPagesThatAreKnown(t *testing.T) {
	s := emptySite(t, `fixed: {type: list, key: "f_{params.id}"}`)
	s.load("fixed", "key,item\nann,x\nann,j\nann,a\nbob,a\nbob,c\nbob,d\n")
	// i and j are held out for ann, e for bob, and nothing for cy. A repeat counts as of its first time.
	log := logOf("ann a 01, ann b 02, ann c 03, ann d 04, ann e 05, ann f 06, ann g 07, ann h 08, ann i 09, ann j 10, ann a 11, " +
		"bob a 01, bob b 02, bob c 03, bob k 04, bob e 05, cy a 01, cy b 01")
	r, notes := s.evalFifth(log, "id={user}", "--top", "3")
	if r.Users != 2 || r.Held != 3 || r.Training != 14 || r.Items != 11 || !strings.Contains(notes, "are read from the real stores: fixed") {
		t.Errorf("the report is %+v, and the notes %s", r, notes)
	}
	expectHits(t, r, "fixed 0.5, fixed/fixed 0.5, trending 0, most watched 0.5")
	row, second := r.Rows[0], 1/math.Log2(3)
	expectNear(t, "recall", row.Recall.Value, 0.25)
	expectNear(t, "its error", row.Recall.Error, 0.25)
	expectNear(t, "NDCG", row.NDCG.Value, second/(1+second)/2)
	expectNear(t, "coverage", row.Coverage.Value, 4.0/11)
	expectNear(t, "its error", row.Coverage.Error, 0.5/11) // one user alone is shown 2 of the items, and the other 3
	expectNear(t, "diversity", row.Diversity.Value, 1-(2/math.Sqrt(6)+1/math.Sqrt(3)+1/math.Sqrt(2))/3/2)

	r, _ = s.evalFifth(log, "id={user}", "--validate")
	if r.Split != "validation" || r.Users != 1 || r.Held != 1 || r.Training != 13 {
		t.Errorf("the report is %+v", r)
	}
	r, _ = s.evalFifth(log, "id={user}", "--sample", "1")
	if r.Users != 1 {
		t.Errorf("%d users were asked", r.Users)
	}
}

const measuredSite = `
params: {login: text, vid: text}
sources:
  account: {type: text, key: "a_{params.login}"}
  history: {type: list, key: "h_{account}", build: history}
  stored: {type: list, key: "n_{params.vid}", build: {method: next, ahead: 1}}
  live: {type: list, each: "take(history, 1)", key: "n_{each.id}"}
scenes:
  home: {recall: [live, {from: history, name: again}]}
  player: {recall: [stored]}
`

func TestEvalSeesNoHeldOutWatchAndChangesNoStore(t *testing.T) {
	s := &site{t: t, rules: t.TempDir(), data: filepath.Join(t.TempDir(), "data")}
	s.save("site.yaml", measuredSite)
	const want = "home 1, home/live 1, home/again 0, player 1, player/stored 1, trending 0.6, most watched 0.5"
	r, _ := s.evalFifth(tastes(5), "--top", "8")
	expectHits(t, r, want)
	if r.Rows[3].Asked != "vid={last}" || r.Rows[0].Asked != "the source account as {user}" {
		t.Errorf("the scenes were asked with %q and %q", r.Rows[0].Asked, r.Rows[3].Asked)
	}
	s.evalFifth(tastes(5), "login={user}") // which reads the accounts
	if _, err := os.Stat(s.data); err == nil {
		t.Error("there is a data directory")
	}

	redis := testservers.For(t, testservers.Redis)
	s.save("stores.yaml", fmt.Sprintf(`
stores: {redis: {type: redis, servers: %q, timeout: 1m}}
defaults: {tiers: [{store: redis, ttl: 1h}, redis]}`, redis.Address))
	s.build(tastes(5)) // so the real histories have what is held out
	accounts := "key,value\n"
	for user := range 40 {
		accounts += fmt.Sprintf("login-u%d,u%[1]d\n", user)
	}
	s.load("account", accounts)
	_, err := redis.Ask(t.Context(), "config", "resetstat")
	s.must(err)
	r, _ = s.evalFifth(tastes(5), "--top", "8", "login=login-{user}")
	expectHits(t, r, want)
	if commands, _ := redis.Ask(t.Context(), "info", "commandstats"); !strings.Contains(commands, "cmdstat_get") ||
		strings.Contains(commands, "cmdstat_set") || strings.Contains(commands, "cmdstat_eval") {
		t.Errorf("Redis has had:\n%s", commands)
	}
}

func TestEvalFindsEveryIdentityAndEveryLeak(t *testing.T) {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", measuredSite)
	s.save("more.yaml", `
sources:
  ukey: {value: account ?? params.login}
  personal: {type: list, key: "p_{ukey}", build: personal_cosine}
  mixed: {type: list, key: "p_{ukey}", tiers: [{store: embedded, key: "spark_{key}"}, embedded]}
  taste: {type: record, key: "t_{item.id}", fields: {v: vector}, build: als_vectors}
scenes:
  both: {recall: [personal, live, mixed]}
  peeking: {recall: [{from: '["new"]'}], only: [found(taste)]}`)
	saved := filepath.Join(s.data, "training.csv")
	r, notes := s.evalFifth(tastes(5)+"u0,new,2024-02-01\n", "--scene", "both", "--scene", "peeking", "--save-training", saved)
	if r.Rows[2].Name != "both/live" || r.Rows[2].HitRate.Value < 0.9 || r.Rows[4].HitRate.Value != 0 ||
		!strings.Contains(notes, "real stores: mixed.") || !strings.Contains(notes, "peeking gets the same request for every user") {
		t.Errorf("the rows are %+v, and the notes %s", r.Rows, notes)
	}
	if text, _ := os.ReadFile(saved); strings.Count(string(text), "\n") != 1+r.Training || strings.Contains(string(text), "new") ||
		!strings.HasPrefix(string(text), "user,item,time\nu0,a0,2024-01-01T00:00:00Z\n") {
		t.Errorf("it saved %s", text)
	}
}

func TestComparingTwoRuleSets(t *testing.T) {
	s, other := &site{t: t, rules: t.TempDir(), data: t.TempDir()}, &site{t: t, rules: t.TempDir()}
	s.save("site.yaml", measuredSite)
	other.save("site.yaml", strings.Replace(measuredSite, "recall: [stored]", `recall: [stored], steps: [filter: item.id < "b"]`, 1))
	r, _ := s.evalFifth(tastes(5), "--against", other.rules, "--scene", "player")
	if len(r.Differences) != 2 || r.Differences[1].Name != "player/stored" || r.Differences[1].HitRate.High != 0 || r.Against.Rows[0].Short != 40 {
		t.Fatalf("the report is %+v", r)
	}
	// Half of the 40 users lose their hit, and 2.0227 is the quantile of Student's t for that many.
	d := r.Differences[0].HitRate
	expectNear(t, "the difference", d.Value, 0.5)
	expectNear(t, "that of diversity, for the users who have both pages", r.Differences[0].Diversity.Value, 0)
	expectNear(t, "that of coverage", r.Differences[0].Coverage.Value, 0.5)
	expectNear(t, "the end of its interval", d.Low, 0.5-2.0227*0.5/math.Sqrt(39))

	if _, stdout, _ := s.run(tastes(5), "eval", "-", "--split", "fifth", "--against", other.rules); !strings.Contains(stdout, "\nplayer         +0.5000 ±0.1619*") {
		t.Errorf("the table is\n%s", stdout)
	}
}

func TestWhatEvalRefuses(t *testing.T) {
	s := emptySite(t, `history: {type: list, key: "h_{upper(params.id)}", build: history}`)
	for _, c := range [][3]string{
		{tastes(5), "", "pass it, as in 'uid={user}'"},
		{tastes(4), "id={user} --split fifth", "no user has enough watches"},
		{tastes(1), "id={user} --split last", "a user needs 2 items"},
		{tastes(1), "id={user}", "none comes before the cut"},
		{tastes(5), "id={user} --no-time", "the log has no times, so it cannot be replayed"},
		{tastes(5), "id={user} --predict click", "no click event with a user and an item"},
		{tastes(5), "id={user} --shown seen", "no seen event has an item that was then watched; the log's events are watch"},
		{tastes(5), "--shown seen --split last", "--shown needs --split time"},
		{tastes(5), "--split half", "--split must be time, last or fifth"},
		{tastes(5), "di={user}", `unknown param "di"`},
		{tastes(5), "--scene home", `unknown scene "home"`},
		{tastes(5), "--top 0", "--top must be from 1"},
	} {
		if status, _, stderr := s.run(c[0], strings.Fields("eval - "+c[1])...); status == 0 || !strings.Contains(stderr, c[2]) {
			t.Errorf("%s: %s", c[1], stderr)
		}
	}
}

func TestEvalRefusesRulesThatServeNothing(t *testing.T) {
	s := emptySite(t, keyed("cf", "personal_cosine"))
	s.save("more.yaml", "defaults: {only: [found(video)]}")
	s.expectOn(tastes(5), "eval -", 1, "load the sources that are not built")
}
