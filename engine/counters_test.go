package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
)

const counterRules = `
params: {uid: text, seconds: number, list: text}
sources:
  history: {type: list, key: "h_{params.uid}"}
  trending: {type: list, key: trending, half_life: 1h}
  shown: {type: list, key: "shown_{params.uid}", half_life: forever}
  taste: {type: list, key: "taste_{params.uid}", half_life: forever}
  after: {type: list, each: "take(history, 1)", key: "after_{each.id}", half_life: forever}
  video: {type: record, key: "v_{item.id}", fields: {genres: list, likes: {type: number, half_life: forever}}}
  stats: {type: record, key: "s_{item.id}", fields: {shown: {type: number, half_life: 1h}, watches: {type: number, half_life: forever}}}
events:
  shown: [add: shown, add: stats.shown]
  like: {add: video.likes}
  unwatch: {remove: history}
  watch:
    - prepend: history
    - add: trending
    - {add: stats.watches, when: "(params.seconds ?? 60) >= 30"}
    - remove: shown
    - {add: taste, id: video.genres, amount: (params.seconds ?? 60) / 60}
    - {add: after, key: "take(history, 2)"}
scenes:
  home:
    timeout: 1m
    merge: sum
    recall:
      - {from: history, when: params.list == "history"}
      - {from: trending, when: params.list == "trending"}
      - {from: shown, when: params.list == "shown"}
      - {from: taste, when: params.list == "taste"}
      - {from: after, when: params.list == "after"}
  item:
    recall: [{from: '["a", "gone"]', name: fixed}]
    fields: {shown: stats.shown, watches: stats.watches, likes: video.likes, found: found(video), genres: video.genres}
`

func withCounters(t *testing.T, test func(t *testing.T, s *site)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, open(t, counterRules, map[string][]byte{"v_a": record("genres", []string{"crime", "drama"}), "v_b": record("genres", []string{"drama"})}))
	})
}

func event(name, uid string, items ...string) engine.Event {
	return engine.Event{Name: name, Params: map[string]any{"uid": uid}, Items: items}
}

func (s *site) record(events ...engine.Event) {
	s.t.Helper()
	for _, e := range events {
		if err := s.Record(context.Background(), e); err != nil {
			s.t.Fatal(err)
		}
	}
}

// expectCounts checks one user's view of a list, written as "a:2 b:0.5".
func (s *site) expectCounts(list, uid, want string) {
	s.t.Helper()
	page, err := s.page("list="+list, "uid="+uid)
	if err != nil {
		s.t.Fatal(err)
	}
	var got []string
	for _, item := range page.Items {
		got = append(got, fmt.Sprintf("%s:%.3g", item.ID, item.Score))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("%s of %q is %q, want %q", list, uid, got, want)
	}
}

func (s *site) expectFields(item int, want string) {
	s.t.Helper()
	page, err := s.Recommend(context.Background(), engine.Request{Scene: "item"})
	if err != nil {
		s.t.Fatal(err)
	}
	f := page.Items[item].Fields
	if got := fmt.Sprintf("shown %.3g watches %v likes %v found %v %v", f["shown"], f["watches"], f["likes"], f["found"], f["genres"]); got != want {
		s.t.Errorf("the fields are %q, want %q", got, want)
	}
}

func TestCountsShowAtOnceAndAfterTheyAreWritten(t *testing.T) {
	withCounters(t, func(_ *testing.T, s *site) {
		s.expectCounts("trending", "", "") // caches the absence
		long := event("watch", "1", "a")
		long.Params["seconds"] = 120
		short := event("watch", "2", "a")
		short.Params["seconds"] = 6
		s.record(event("shown", "1", "a", "b", "c"), event("shown", "1", "c"), long, short, event("watch", "1", "b"))
		for range 2 {
			s.expectCounts("trending", "", "a:2 b:1")
			s.expectCounts("shown", "1", "c:2")
			s.expectCounts("taste", "1", "drama:3 crime:2")
			s.expectCounts("after", "2", "b:1")
			s.expectFields(0, "shown 1 watches 1 likes 0 found true [crime drama]")
			time.Sleep(time.Second)
		}
		time.Sleep(2 * time.Hour)
		s.expectCounts("trending", "", "a:0.5 b:0.25")
		s.expectFields(0, "shown 0.25 watches 1 likes 0 found true [crime drama]")
	})
}

func TestAListThatIsOnlyScoredGivesTheSameCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, `
sources: {seen: {type: list, key: seen, half_life: 1h}}
events: {shown: {add: seen}, watch: {remove: seen}}
scenes: {home: {recall: [{from: '["a", "b", "c", "d"]', name: fixed}], steps: [score: "score(seen, item.id)"]}}`, map[string][]byte{})
		s.record(engine.Event{Name: "shown", Items: []string{"a", "b", "c"}})
		time.Sleep(time.Hour)
		s.record(engine.Event{Name: "watch", Item: "c"}, engine.Event{Name: "shown", Items: []string{"b", "d"}})
		page, err := s.page()
		if got := fmt.Sprint(page.Items); err != nil || got != "[{b 1.5 fixed map[]} {d 1 fixed map[]} {a 0.5 fixed map[]} {c 0 fixed map[]}]" {
			t.Errorf("got %s and %v", got, err)
		}
	})
}

func TestAHotKeyIsWrittenTwiceASecond(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		for range 1000 {
			s.record(event("shown", "1", "a"))
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Second)
		if reads := s.main.keysAsked(); reads > 6 {
			t.Errorf("1,000 events on two keys read storage %d times", reads)
		}
		s.expectCounts("shown", "1", "a:1e+03")
	})
}

func TestAnAdditionKeepsARecordsFieldsAndCreatesNoHalfRecord(t *testing.T) {
	withCounters(t, func(_ *testing.T, s *site) {
		s.record(event("like", "", "a", "gone"))
		for range 2 {
			s.expectFields(0, "shown 0 watches 0 likes 1 found true [crime drama]")
			s.expectFields(1, "shown 0 watches 0 likes 0 found false []")
			time.Sleep(time.Second)
		}
	})
}

func TestLateEventsGoToTheirPlace(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		ago := func(d time.Duration, items ...string) engine.Event {
			e := event("watch", "1", items...)
			e.Time = time.Now().Add(-d)
			return e
		}
		s.record(ago(0, "now"), ago(3*time.Hour, "old"), ago(time.Hour, "b", "c"), ago(time.Hour, "d"), ago(2*time.Hour, "now"), ago(time.Minute, "old"))
		s.expect("now old d b c", "list=history", "uid=1")
		s.expectCounts("trending", "", "now:1.25 old:1.11 d:0.5 c:0.5 b:0.5")
		if err := s.Record(t.Context(), ago(-time.Hour, "a")); !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), "future") {
			t.Errorf("an event from the future gives %v", err)
		}
	})
}

func TestRemoveWritesNothingForAnAbsentList(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.record(event("unwatch", "9", "a"), event("watch", "1", "a", "b", "c"), event("unwatch", "1", "b"))
		s.expect("a c", "list=history", "uid=1")
		s.main.change(func() {
			if s.main.data["h_9"] != nil || s.main.data["shown_1"] != nil {
				t.Error("a remove created a key")
			}
		})
	})
}

func TestCountsOutliveAnOutageAndAReload(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.main.change(func() { s.main.failing = []string{"shown_1"} })
		for range 3 {
			s.record(event("shown", "1", "a"), event("shown", "2", "a"))
			time.Sleep(time.Second)
		}
		s.main.change(func() {
			if s.main.data["shown_2"] == nil {
				t.Error("a key that fails held up another")
			}
		})
		if s.metric("recod_counter_pending_sums", "shown") == 0 || s.metric("recod_counter_flushes_total", "failure", "shown") == 0 {
			t.Error("the metrics do not show the failure")
		}
		s.reload(counterRules + "# edited")
		time.Sleep(time.Minute)
		s.main.change(func() { s.main.failing = nil })
		s.expectCounts("shown", "1", "a:3")
		time.Sleep(2 * time.Second)
		s.expectCounts("shown", "1", "a:3")
	})
}

func TestCloseWritesTheLastCountsOrSaysThatTheyAreLost(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.main.change(func() { s.main.failing = []string{"shown_2"} })
		s.record(event("shown", "1", "a"), event("shown", "2", "a", "b"))
		if err := s.Close(); err == nil || !strings.Contains(err.Error(), "2 counts are lost") {
			t.Errorf("Close returned %v", err)
		}
		open(t, counterRules, s.main.data).expectCounts("shown", "1", "a:1")
	})
}

func TestEventsWaitForSlowStorageAndAreRefusedPastTheLimit(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.main.change(func() { s.main.delay = 2 * time.Second })
		s.record(event("shown", "1", "a"))
		time.Sleep(1100 * time.Millisecond)
		began := time.Now()
		s.record(event("shown", "1", "a"))
		if waited := time.Since(began); waited < time.Second {
			t.Errorf("an event waited %v for a flush that was a second late", waited)
		}
		s.main.change(func() {
			s.main.delay = 0
			s.main.failing = []string{"shown_"}
		})
		time.Sleep(5 * time.Second)
		page := strings.Fields(numbered("v", limit.EventItems))
		var err error
		accepted := 0
		for ; err == nil && accepted < 1000; accepted++ {
			err = s.Record(t.Context(), event("shown", fmt.Sprint("u", accepted), page...))
		}
		if !errors.Is(err, engine.ErrUnavailable) || accepted != limit.PendingCounts/limit.EventItems+1 {
			t.Errorf("event %d gave %v", accepted, err)
		}
		s.main.change(func() { s.main.failing = nil })
	})
}

func TestAFailedEventAddsNothingSoItsRetryCountsOnce(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		watch := event("watch", "1", "a")
		watch.ID = "e1"
		for _, failing := range []string{"v_", "shown_"} {
			s.main.change(func() { s.main.failing = []string{failing} })
			if err := s.Record(t.Context(), watch); !errors.Is(err, engine.ErrUnavailable) {
				t.Fatalf("with %s failing: %v", failing, err)
			}
		}
		s.main.change(func() { s.main.failing = nil })
		s.record(watch, event("watch", "1", "b"))
		s.reload(counterRules + "# edited")
		s.record(watch)
		s.expect("b a", "list=history", "uid=1")
		s.expectCounts("trending", "", "b:1 a:1")

		watch.Params["uid"] = "2" // Another client has numbered its events in the same way.
		s.record(watch)
		s.expectCounts("trending", "", "a:2 b:1")
		time.Sleep(time.Hour)
		s.record(watch)
		s.expectCounts("trending", "", "a:2 b:0.5")
	})
}

func TestARetrySeesTheSourcesAsTheFirstAttemptDid(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.record(event("watch", "1", "a"))
		s.main.change(func() { s.main.failing = []string{"shown_"} })
		if err := s.Record(t.Context(), event("watch", "1", "b")); err == nil {
			t.Fatal("the event did not fail")
		}
		s.expect("a", "list=history", "uid=1") // so that even another node's retry is right
		s.main.change(func() {
			s.main.failing = nil
			s.main.swapLoses = true
		})
		if err := s.Record(t.Context(), event("watch", "1", "b")); err == nil {
			t.Fatal("the event did not fail")
		}
		s.main.change(func() { s.main.swapLoses = false })
		s.record(event("watch", "1", "b"), event("watch", "2", "a"))
		s.expectCounts("after", "1", "") // b does not follow itself
		s.expectCounts("after", "2", "b:1")
	})
}

func TestALateRemovalSparesWhatCameAfterIt(t *testing.T) {
	withCounters(t, func(_ *testing.T, s *site) {
		s.record(event("watch", "1", "a"))
		time.Sleep(time.Hour)
		s.record(event("watch", "1", "b"))
		late := event("unwatch", "1", "a", "b")
		late.Time = time.Now().Add(-time.Minute)
		s.record(late)
		s.expect("b", "list=history", "uid=1")
	})
}

func TestAVisitorsEventIsCountedWhereItCanBe(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.record(event("watch", "", "a"))
		s.expectCounts("trending", "", "a:1")
		if err := s.Record(t.Context(), event("unwatch", "", "a")); !errors.Is(err, engine.ErrInvalid) {
			t.Errorf("an event that changes nothing gives %v", err)
		}
	})
}

func TestValuesThatNothingRecordsAreNamed(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		shown := engine.Event{Name: "shown", Params: map[string]any{"uid": "1", "seconds": 5}, Item: "a", PageID: "p"}
		unrecorded, err := s.RecordAll(t.Context(), shown, shown)
		if err != nil || !slices.Equal(unrecorded, []string{"page_id", "seconds"}) || s.metric("recod_event_unrecorded_values_total", "shown", "seconds") != 2 {
			t.Errorf("got %v and %v", unrecorded, err)
		}
		shown.Name = "watch"
		shown.PageID = ""
		if unrecorded, err := s.RecordAll(t.Context(), shown); err != nil || unrecorded != nil {
			t.Errorf("got %v and %v for an event that uses its params", unrecorded, err)
		}
	})
}

func TestABatchKeepsEachUsersOrderAndIsRefusedWhole(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.main.change(func() { s.main.swapDelay = 100 * time.Millisecond })
		var batch []engine.Event
		for _, item := range []string{"a", "b", "c"} {
			for uid := range 100 {
				batch = append(batch, event("watch", fmt.Sprint(uid), item))
			}
		}
		huge := event("watch", "1", "a")
		huge.Params["seconds"] = 1e300
		_, err := s.RecordAll(t.Context(), append(slices.Clone(batch), huge)...)
		if failed, ok := errors.AsType[*engine.BatchError](err); !ok || failed.Index != 300 || !errors.Is(err, engine.ErrInvalid) {
			t.Fatalf("got %v", err)
		}
		s.expectCounts("trending", "", "")
		if _, err := s.RecordAll(t.Context(), batch...); err != nil { // One at a time, they would run out of time.
			t.Fatal(err)
		}
		s.expect("c b a", "list=history", "uid=42")
		s.main.change(func() { s.main.swapDelay = 0 })
		s.record(event("watch", "new", "a"))
		s.expectCounts("after", "new", "c:100 b:100")
	})
}

func TestAnExplanationShowsCounts(t *testing.T) {
	withCounters(t, func(t *testing.T, s *site) {
		s.record(event("shown", "1", "a"), event("shown", "1", "a"))
		x, err := s.Explain(t.Context(), engine.Inquiry{Request: engine.Request{Scene: "item"}})
		if err != nil {
			t.Fatal(err)
		}
		want := "[{video.likes map[a:0 gone:0]} {stats.shown map[a:2 gone:0]} {stats.watches map[a:0 gone:0]}]"
		if got := fmt.Sprint(x.Account.Counters); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
