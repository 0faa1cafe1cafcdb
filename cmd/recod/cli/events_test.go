package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func liveSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
params: {id: text}
stores: {local: {size: 4MiB}, other: {type: embedded}}
defaults: {tiers: [{store: local, ttl: 1h}, {store: other, format: text}, embedded]}
sources:
  history: {type: list, key: "h_{params.id}", build: history}
  after: {type: list, each: "take(history, 1)", key: "n_{each.id}", build: next}
events: {watch: {prepend: history}}
scenes:
  home: {recall: [after], never: [history], timeout: 1m}
  history: {recall: [history], timeout: 1m}
`)
	s.build(liveLog)
	return s
}

var liveLog = logOf("ann a 01, bob a 01, bob 7 02, bob c 03, cy 7 01, cy d 02")

func (d *daemon) expectPost(path, body string, wantStatus int, want string, header ...string) {
	d.t.Helper()
	if status, _, text := d.fetch("POST", d.public+path, body, header...); status != wantStatus || !strings.Contains(text, want) {
		d.t.Errorf("%s %s: %d %s, want %d %s", path, body, status, text, wantStatus, want)
	}
}

func TestAnEventChangesTheNextPageAndSurvivesABuild(t *testing.T) {
	s := liveSite(t)
	d := s.serve()
	before := d.page("home?id=ann")
	d.expectPost("/v1/events/watch", `{"id": "ann", "item": 7, "limit": 5}`, 204, "")
	if after := d.page("home?id=ann"); before != "7 c" || after != "c d" {
		t.Errorf("the page went from %q to %q", before, after)
	}
	s.must(d.process.Process.Kill())
	s.expectList("history", "ann", "7 a")

	if notes := s.build(liveLog + "ann,b,2099-01-02\n"); !strings.Contains(notes, "skipped 1 row from the future") {
		t.Errorf("the notes are %s", notes)
	}
	s.expectList("history", "ann", "7 a")
	s.build(liveLog + "ann,7,2024-01-02\nann,c,2024-01-03\n")
	s.expectList("history", "ann", "7 c a")
	s.build(liveLog, "--overwrite")
	s.expectList("history", "ann", "a")
}

func TestEventsThatAreRefused(t *testing.T) {
	s := liveSite(t)
	d := s.serve()
	for request, want := range map[string]string{
		"id=ann":               "item is required",
		"item=a":               "cannot change history: the params give no value",
		"id=ann&item=a&item=b": "item must be one id",
		"id=ann&item=a&idd=1":  `unknown param \"idd\"`,
		"id=ann&item=%00a":     "no control characters",
		"id=ann&item=a,b":      "history cannot hold the item: the id",
		"id=ann&item=" + strings.Repeat("a", 1025): "at most 1024 bytes",
	} {
		d.expectPost("/v1/events/watch?"+request, "", 400, want)
	}
	d.expectPost("/v1/events/watch", `{"id": 7.1e18, "item": "b"}`, 400, "lost digits")
	d.expectPost("/v1/events/watch", `{"id": "ann", "item": 7.1e18}`, 400, "lost digits")
	d.expectPost("/v1/events/wacth?id=ann&item=b", "", 404, `did you mean \"watch\"?`)
	d.expectPost("/v1/events/watch?id=ann&item=b", "", 403, "cross-origin", "Sec-Fetch-Site", "cross-site")
	if status, _, _ := d.fetch("GET", d.public+"/v1/events/watch?id=ann&item=b", ""); status != 405 {
		t.Errorf("a GET is %d", status)
	}
	s.expect("get history id=ann", "embedded: a list of 1 id")
	if _, _, text := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(text, `recod_events_total{event="watch",outcome="invalid"} 7`) {
		t.Errorf("the metrics are:\n%s", text)
	}
}

func TestTheTokenOfThePublicListener(t *testing.T) {
	s := liveSite(t)
	s.save("token", "\ufeffs3cret\r\n")
	d := s.serve("--token-file", filepath.Join(s.rules, "token"))
	for path, ok := range map[string]int{"/v1/events/watch?id=ann&item=b": 204, "/v1/recommend/home": 200} {
		d.expectPost(path, "", 401, "Bearer TOKEN")
		d.expectPost(path, "", 401, "Bearer TOKEN", "Authorization", "Bearer s3cre")
		d.expectPost(path, "", ok, "", "Authorization", "Bearer s3cret")
	}
}
