package engine_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/sources"
)

func (s *store) Swap(_ context.Context, key string, old, value []byte) (swapped bool, err error) {
	var delay time.Duration
	s.change(func() { delay = s.swapDelay })
	time.Sleep(delay)
	s.change(func() {
		swapped = bytes.Equal(s.data[key], old)
		if swapped {
			s.data[key] = value
		}
		if s.swapLoses {
			err = errors.New("the answer was lost")
		}
	})
	return swapped, err
}

const liveRules = `
params: {login: text}
sources:
  account: {type: text, key: "a_{params.login}", tiers: [other]}
  history: {type: list, key: "h_{account}"}
events: {watch: {prepend: history}}
scenes: {home: {recall: [history], timeout: 1m}}
`

func (s *site) watch(item string) error {
	return s.Record(context.Background(), engine.Event{Name: "watch", Params: map[string]any{"login": "ann"}, Item: item})
}

func TestASlowReadUnderEarlierRulesCannotUndoAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, liveRules, map[string][]byte{"a_ann": text("7"), "h_7": list("a")})
		s.main.change(func() { s.main.delay = 10 * time.Second })
		go s.expect("a", "login=ann")
		synctest.Wait()
		s.main.change(func() { s.main.delay = 0 })
		s.save(liveRules + "# edited")
		if err := errors.Join(s.Reload(t.Context()), s.watch("b")); err != nil {
			t.Fatal(err)
		}
		s.expect("b a", "login=ann")
		time.Sleep(11 * time.Second)
		s.expect("b a", "login=ann")
	})
}

func TestAnEventThatWaitsAcrossAReloadShowsInTheNextPage(t *testing.T) {
	for name, edited := range map[string]string{
		"the cache is resized":  strings.Replace(preamble, "4MiB", "8MiB", 1) + liveRules,
		"the source is renamed": strings.ReplaceAll(liveRules, "history", "watched"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := open(t, liveRules, map[string][]byte{"a_ann": text("7"), "h_7": list("a")})
				s.main.change(func() { s.main.delay = 3 * time.Second })
				recorded := make(chan error)
				go func() { recorded <- s.watch("b") }()
				synctest.Wait()
				s.main.change(func() { s.main.delay = 0 })
				s.reload(edited)
				s.expect("a", "login=ann")
				if err := <-recorded; err != nil {
					t.Fatal(err)
				}
				s.expect("b a", "login=ann")
			})
		})
	}
}

func TestAnEventThatCannotBeStoredSaysSoInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, liveRules, map[string][]byte{"a_ann": text("7")})
		s.other.change(func() { s.other.failing = []string{"a_"} })
		if err := s.watch("b"); !errors.Is(err, engine.ErrUnavailable) || strings.Contains(err.Error(), "fire") {
			t.Errorf("with no account: %v", err)
		}
		s.other.change(func() { s.other.failing = nil })
		s.main.change(func() { s.main.delay = time.Minute })
		if start, err := time.Now(), s.watch("b"); !errors.Is(err, engine.ErrUnavailable) || time.Since(start) != 5*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
		if got := s.metric("recod_events_total", "watch", "unavailable"); got != 2 {
			t.Errorf("%v were counted", got)
		}
	})
}

func TestEventsNeedAStoreThatCanSwap(t *testing.T) {
	s := open(t, liveRules, nil)
	_, err := engine.Open(engine.Options{
		Rules: []string{s.path}, Logger: slog.New(slog.DiscardHandler),
		Stores: map[string]sources.Store{"main": struct{ sources.Store }{s.main}, "other": s.other},
	})
	if err == nil || !strings.Contains(err.Error(), "main has to be a sources.Swapper") {
		t.Errorf("the error is %v", err)
	}
}
