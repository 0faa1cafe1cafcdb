package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
)

const experimentRules = `
params: {uid: text, passport: {type: text, personal: true}}
sources:
  account: {type: text, key: "acc_{params.passport}"}
  ukey: {value: account ?? params.uid, personal: true}
  hot: {type: list, key: hot}
  blocked: {type: list, key: "blocked_{params.uid}"}
events: {watch: []}
journal: {keep: 1d}
experiments:
  freshness: {by: ukey, arms: {control: 1, fresh: 1}, goals: {watches: {count: watch}}}
scenes:
  home: {timeout: 1m, recall: [{from: hot, when: experiments.freshness == "control"}], never: [blocked], paging: true, limit: 1}
  front: {timeout: 1m, rows: [{scene: home}]}
`

// In these tests, user 9 is in control and user 46 is in fresh. The passport ann is user 46's.
func openExperiment(t *testing.T) *site {
	return open(t, experimentRules, map[string][]byte{"hot": list("a b c"), "acc_ann": text("46"), "acc_slow": text("9")})
}

func (s *site) watchAs(name, id string) {
	s.t.Helper()
	if err := s.Record(s.t.Context(), engine.Event{Name: "watch", Params: map[string]any{name: id}, Item: "a"}); err != nil {
		s.t.Fatal(err)
	}
}

func TestARequestWithNoUserIsInNoArm(t *testing.T) {
	s := openExperiment(t)
	first, _ := s.page()
	for _, request := range []engine.Request{{Scene: "home"}, {Scene: "front"}, {Scene: "home", Cursor: first.Next}} {
		page, err := s.Recommend(t.Context(), request)
		if err != nil || len(page.Items) != 1 || page.Experiments != nil {
			t.Errorf("%+v gets %+v, %v", request, page, err)
		}
	}
	for want, arms := range map[string]map[string]string{"map[]": nil, "map[freshness:fresh]": {"freshness": "fresh"}} {
		x, err := s.Explain(t.Context(), engine.Inquiry{Request: engine.Request{Scene: "front"}, Arms: arms})
		if err != nil || fmt.Sprint(x.Experiments) != want {
			t.Errorf("with the arms %v, the explanation is %+v, %v", arms, x, err)
		}
	}
	if n := s.metric("recod_experiment_requests_total", "control", "freshness", "ok"); n != 0 {
		t.Errorf("control has %v requests", n)
	}
	for _, line := range s.journalled() {
		if line.Experiments != nil || line.Assignments != nil {
			t.Errorf("the journal has %+v", line)
		}
	}
}

func TestEachArmHasItsMetrics(t *testing.T) {
	s := openExperiment(t)
	s.main.change(func() { s.main.failing = []string{"blocked_46"} })
	for _, scene := range []string{"home", "front"} {
		for _, uid := range []string{"9", "46"} {
			request := engine.Request{Scene: scene, Params: map[string]any{"uid": uid}}
			_, _ = s.Recommend(t.Context(), request) // The metrics say how it went.
			_, _ = s.Probe(t.Context(), request)
		}
	}
	got := fmt.Sprint(s.metric("recod_experiment_requests_total", "control", "freshness", "ok"),
		s.metric("recod_experiment_requests_total", "fresh", "freshness", "ok"),
		s.metric("recod_experiment_requests_total", "fresh", "freshness", "unavailable"),
		s.metric("recod_experiment_request_duration_seconds", "fresh", "freshness"))
	if got != "2 0 2 2" {
		t.Errorf("the metrics are %s", got)
	}
}

func TestEventsReachTheirUserWhateverTheirParams(t *testing.T) {
	s := openExperiment(t)
	s.ask("uid=9")
	s.ask("uid=46")
	s.watchAs("passport", "ann")
	s.watchAs("uid", "46")
	report, err := s.Judge(t.Context(), "freshness", 0)
	if err != nil || report.Arms["fresh"].Goals["watches"].Mean != 2 || report.Arms["control"].Goals["watches"].Mean != 0 {
		t.Errorf("the report is %+v, %v", report, err)
	}
}

func TestAnEventIsRecordedEvenIfItsUserCannotBeLookedUp(t *testing.T) {
	s := openExperiment(t)
	s.main.change(func() { s.main.failing = []string{"acc_ann"} })
	s.watchAs("passport", "ann")
	s.main.change(func() { s.main.delay = 2 * time.Second })
	s.watchAs("passport", "slow")
	lines := s.journalled()
	if len(lines) != 2 || lines[0].Assignments != nil || lines[1].Assignments != nil {
		t.Errorf("the journal has %+v", lines)
	}
}

func TestLookingUpTheUserLeavesAnEventItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openExperiment(t)
		s.main.change(func() { s.main.delay = time.Second })
		ctx, cancel := context.WithTimeout(t.Context(), 240*time.Millisecond)
		defer cancel()
		began := time.Now()
		err := s.Record(ctx, engine.Event{Name: "watch", Params: map[string]any{"passport": "slow"}, Item: "a"})
		if took := time.Since(began); err != nil || took > 120*time.Millisecond {
			t.Errorf("after %v, the event gives %v", took, err)
		}
	})
}

func TestABatchIsRecordedEvenIfItsUsersCannotBeLookedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openExperiment(t)
		s.main.change(func() { s.main.delay = time.Second })
		batch := make([]engine.Event, 3000) // With a wait for each event, the batch would run out of time.
		for i := range batch {
			batch[i] = engine.Event{Name: "watch", Params: map[string]any{"passport": fmt.Sprint("p", i)}, Item: "a"}
		}
		if _, err := s.RecordAll(t.Context(), batch...); err != nil {
			t.Fatal(err)
		}
		if lines := s.journalled(); len(lines) != len(batch) {
			t.Errorf("the journal has %d lines", len(lines))
		}
	})
}

func TestErasureFindsLinesByTheUsersHash(t *testing.T) {
	rules := strings.NewReplacer("{uid: text,", "{uid: {type: text, personal: true}, tenant: {type: text, personal: false},",
		`blocked_{params.uid}"`, `blocked_{params.tenant}_{params.uid}", tiers: [disk]`,
		"stores: {", "stores: {disk: {type: embedded}, ").Replace(preamble + experimentRules)
	for want, erased := range map[string]map[string]any{
		"[map[tenant:a uid:9]]": {"uid": "46"},
		"[map[passport:ann tenant:b] map[tenant:b uid:46] map[tenant:a uid:9]]": {"uid": "46", "tenant": "a"},
	} {
		s := open(t, rules, map[string][]byte{"acc_ann": text("46")})
		for _, params := range []map[string]any{
			{"passport": "ann", "tenant": "a"}, {"passport": "ann", "tenant": "b"},
			{"uid": "46", "tenant": "a"}, {"uid": "46", "tenant": "b"}, {"uid": "9", "tenant": "a"},
		} {
			if err := s.Record(t.Context(), engine.Event{Name: "watch", Params: params, Item: "a"}); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := s.Erase(t.Context(), erased); err != nil {
			t.Fatal(err)
		}
		var left []map[string]any
		for _, line := range s.journalled() {
			left = append(left, line.Params)
		}
		if fmt.Sprint(left) != want {
			t.Errorf("erasing %v leaves %v, want %s", erased, left, want)
		}
	}
}

func TestJudgingSaysWhatStandsInItsWay(t *testing.T) {
	small := openWithMemory(t, experimentRules, map[string][]byte{"hot": list("a")}, 512<<10)
	small.ask("uid=9")
	small.watchAs("uid", "9")
	withoutJournal := open(t, strings.NewReplacer("journal: {keep: 1d}", "", "watch: []", "watch: {prepend: hot}").Replace(experimentRules), nil)
	for _, test := range []struct {
		*site
		name, want string
		class      error
	}{
		{small, "freshness", "run `recod experiment freshness`", engine.ErrUnavailable},
		{small, "freshnes", `did you mean "freshness"`, engine.ErrUnknownExperiment},
		{withoutJournal, "freshness", "add journal", engine.ErrInvalid},
	} {
		if _, err := test.Judge(t.Context(), test.name, 0); !errors.Is(err, test.class) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
	if used := small.Memory().Used(); used != 0 {
		t.Errorf("the judgement has kept %d bytes", used)
	}
}
