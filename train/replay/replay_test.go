package replay

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/train/eventlog"
)

const siteRules = `
params: {uid: text, vid: text}
stores: {local: {size: 16MiB}}
sources:
  history: {type: list, key: "his_{params.uid}"}
  recent: {type: list, key: "recent_{params.uid}", expires: 3h}
  trending: {type: list, key: trending, half_life: 1d}
  viewers: {type: list, key: viewers, half_life: forever}
  shown: {type: list, key: "shown_{params.uid}", half_life: 7d, expires: 3h}
  after: {type: list, key: "after_{params.vid}", half_life: 3d}
events:
  shown: {add: shown}
  forget: [remove: history, remove: recent]
  watch:
    - prepend: history
    - {prepend: recent, keep: 3}
    - add: trending
    - remove: shown
    - {add: after, key: "take(recent, 2)"}
    - {add: viewers, when: item.id not in history}
scenes:
  history: {recall: [history], merge: sum}
  recent: {recall: [recent], merge: sum}
  trending: {recall: [trending], merge: sum}
  viewers: {recall: [viewers], merge: sum}
  shown: {recall: [shown], merge: sum}
  after: {recall: [after], merge: sum}
`

func load(tb testing.TB, text string) *plan.Plan {
	p, _, err := rules.Load([]rules.File{{Path: "rules.yaml", Data: []byte(text)}}, catalog.New())
	must(tb, err)
	return p
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func start(tb testing.TB, p *plan.Plan, wanted []*plan.Source) *Replay {
	env := store.Environment{DataDir: tb.TempDir(), Metrics: metrics.New(), Logger: slog.New(slog.DiscardHandler)}
	r, err := Open(p, Options{Environment: env, Wanted: wanted, Identity: eventlog.IdentityIn(p)})
	must(tb, err)
	tb.Cleanup(func() { must(tb, r.Close()) })
	return r
}

// scores returns the score of each item on a scene's page.
func scores(t *testing.T, r *Replay, scene *plan.Scene, id string) map[string]float64 {
	in := runner.Input{Scene: scene, Params: map[string]any{"uid": id, "vid": id}, Limit: 1000, Now: r.now(), IgnoreTimeouts: true}
	page, err := r.Runner.Run(t.Context(), in)
	must(t, err)
	byID := map[string]float64{}
	for _, item := range page.Items {
		byID[item.ID] = item.Score
	}
	return byID
}

func TestAReplayMatchesEventsThatAreRecordedOneByOne(t *testing.T) {
	p := load(t, siteRules)
	replayed, recorded := start(t, p, p.Sources), start(t, p, p.Sources)
	random := rand.New(rand.NewPCG(1, 2))
	at := time.Now().AddDate(-1, 0, 0).UnixMilli()
	for i := range 2500 {
		// Gaps are whole multiples of 40 minutes, so no key is within the replay's precision of its expiry.
		at += int64(random.IntN(8)/7*random.IntN(4)) * (40 * time.Minute).Milliseconds()
		e := eventlog.Event{Name: []string{"watch", "watch", "shown", "forget"}[random.IntN(4)], User: fmt.Sprint(random.IntN(9) / 4), Time: at}
		for range 1 + random.IntN(4) {
			e.Items = append(e.Items, fmt.Sprint(int(math.Pow(random.Float64(), float64(1+i%2*7))*2000)))
		}
		must(t, replayed.Send(t.Context(), e))
		recorded.clock.Store(at)
		err := recorded.recorder.Record(t.Context(), events.Event{Name: e.Name, Params: map[string]any{"uid": e.User}, Items: e.Items, Now: recorded.now()})
		must(t, errors.Join(err, recorded.recorder.Flush(t.Context())))
		if i < 2000 && i != 100 || i%50 != 0 {
			continue
		}
		must(t, errors.Join(replayed.Advance(t.Context(), at), recorded.Advance(t.Context(), at)))
		for _, scene := range p.Scenes {
			for _, id := range []string{"0", "1", "2"} {
				got, want := scores(t, replayed, scene, id), scores(t, recorded, scene, id)
				if len(got) != len(want) {
					t.Fatalf("after %d events, %s of %s has %d items, want %d", i, scene.Name, id, len(got), len(want))
				}
				for item, score := range want {
					if other, ok := got[item]; ok && math.Abs(other-score) > 1e-6 || !ok && len(want) < 1000 {
						t.Fatalf("after %d events, %s of %s gives %s %v, want %v", i, scene.Name, id, item, other, score)
					}
				}
			}
		}
	}
}

func TestOnlyTheActionsThatASourceDependsOnAreRun(t *testing.T) {
	p := load(t, siteRules)
	for name, want := range map[string][]string{"trending": {"trending"}, "after": {"after", "recent", "recent"}, "shown": {"shown", "shown"}} {
		s, err := p.Source(name)
		must(t, err)
		var got []string
		for _, action := range neededActions(p, []*plan.Source{s}, nil) {
			got = append(got, action.Source.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s needs actions on %v, want %v", name, got, want)
		}
	}
}

func TestASourceThatReadsOneKeyOfACounterNeedsWhatItsActionsRead(t *testing.T) {
	p := load(t, `
params: {region: text}
sources:
  top: {type: list, key: top, build: hot}
  rising: {type: list, key: "rising_{params.region}", half_life: 1d}
  rising_here: {type: list, key: rising_us, half_life: 1d}
events: {watch: {add: rising, when: item.id in top}}
scenes: {home: {recall: [rising_here]}}`)
	here, err := p.Source("rising_here")
	must(t, err)
	if !slices.ContainsFunc(NeededSources(p, []*plan.Source{here}), func(s *plan.Source) bool { return s.Name == "top" }) {
		t.Error("top is not needed")
	}
}

func TestTheFlushesOfALongLogGetFurtherApart(t *testing.T) {
	p := load(t, siteRules)
	trending, err := p.Source("trending")
	must(t, err)
	c := cadencesOf(p, p.ActionsOn(trending))[0]
	const sumsPerEvent = leastRoom / 16
	flushes, pending := 0, 0
	for range 16 * 20 {
		if c.isDue(1, pending) {
			flushes++
			pending = 0
		}
		pending += sumsPerEvent
	}
	if flushes != 6 {
		t.Errorf("20 times the least room took %d flushes, want 6", flushes)
	}
}

// BenchmarkReplay reports the time for each event, which should not grow with the length of the log or of a history.
func BenchmarkReplay(b *testing.B) {
	p := load(b, siteRules)
	for _, size := range []struct{ users, watches int }{{1, 4_000}, {1, 40_000}, {400, 20_000}, {4_000, 200_000}} {
		var c eventlog.Collector
		random := rand.New(rand.NewPCG(1, 2))
		for i := range 2 * size.watches {
			must(b, c.Add(eventlog.Event{
				Name: []string{"shown", "watch"}[i%2], User: fmt.Sprint(random.IntN(size.users)),
				Items: []string{fmt.Sprint(random.IntN(10 * size.watches / size.users))}, Time: 1.7e12 + int64(i)*100,
			}))
		}
		log := c.Finish()
		b.Run(fmt.Sprintf("%d watches by %d users", size.watches, size.users), func(b *testing.B) {
			for b.Loop() {
				r := start(b, p, p.Sources)
				must(b, errors.Join(r.play(b.Context(), log), r.Advance(b.Context(), r.clock.Load())))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*log.Len()), "us/event")
		})
	}
}
