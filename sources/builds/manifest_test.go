package builds_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
)

const keep = 3

func begin(m *builds.Manifest, ids string) builds.Build {
	var b builds.Build
	for id := range strings.FieldsSeq(ids) {
		b.Outputs = append(b.Outputs, builds.Output{ID: id, Name: id})
	}
	return m.Begin(b, keep)
}

func serve(t *testing.T, m *builds.Manifest, ids string) {
	t.Helper()
	b := begin(m, ids)
	if err := m.Finish(b); err != nil {
		t.Fatal(err)
	}
	if err := m.Promote(b.Number); err != nil {
		t.Fatal(err)
	}
	m.Trim(keep)
}

func TestFrequentBuildsOfOneSourceDoNotPushOutTheOthers(t *testing.T) {
	m := &builds.Manifest{}
	serve(t, m, "hot similar")
	serve(t, m, "hot similar")
	for range 10 {
		serve(t, m, "hot")
	}
	if got := fmt.Sprint(m.Served()); got != "map[hot:12 similar:2]" {
		t.Errorf("served are %s", got)
	}
	for _, number := range []int{12, 11} {
		if err := m.Rollback(number); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.Promote(1); err != nil || fmt.Sprint(m.Served()) != "map[hot:10 similar:1]" {
		t.Errorf("served are %v, after %v", m.Served(), err)
	}
	if err := m.Rollback(1); err != nil {
		t.Fatal(err)
	}
	for range 20 {
		for _, number := range []int{1, 2} {
			if err := m.Promote(number); err != nil {
				t.Fatal(err)
			}
			m.Trim(keep)
		}
	}
	if len(m.Promoted) > 1+2*keep {
		t.Errorf("the manifest has grown to %d promotions", len(m.Promoted))
	}
	var err error
	for err == nil {
		if m.Served()["similar"] == 0 {
			t.Fatal("a rollback has emptied a source")
		}
		err = m.Rollback(m.InForce())
	}
	if !strings.Contains(err.Error(), "the oldest build of similar") {
		t.Errorf("a rollback to an output that was removed gave %v", err)
	}
}

func TestALaterBuildRemovesOnlyTheBuildsThatItMakesNeedless(t *testing.T) {
	m := &builds.Manifest{}
	killed, nightly := begin(m, "hot"), begin(m, "hot similar")
	serve(t, m, "hot")
	if err := m.Finish(killed); err == nil {
		t.Error("an older build of the same source could still finish")
	}
	if err := m.Finish(nightly); err != nil {
		t.Errorf("a build that has more to make was removed: %v", err)
	}
}

func newHomes(count int) (homes builds.Homes) {
	for i := range count {
		memory := scratch.New(time.Now)
		homes = append(homes, builds.Home{Declared: memory.Declaration(fmt.Sprint("store", i)), Store: memory})
	}
	return homes
}

func TestWhateverIsDoneNothingServedIsGarbageAndNothingIsForgotten(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		homes := newHomes(1)
		var begun []builds.Build
		for range 60 {
			chosen := builds.Build{}
			if begun != nil {
				chosen = begun[max(0, len(begun)-1-random.IntN(4))]
			}
			m, err := homes.Change(t.Context(), func(m *builds.Manifest) error {
				switch random.IntN(6) {
				case 0:
					begun = append(begun, begin(m, []string{"a", "b", "a b"}[random.IntN(3)]))
					return nil
				case 1, 2:
					return m.Finish(chosen)
				case 3:
					defer m.Trim(keep)
					return m.Promote(chosen.Number)
				case 4:
					return m.Rollback(m.InForce())
				}
				return m.Remove(chosen.Number, func(string) bool { return true })
			})
			if err != nil {
				continue
			}
			for _, o := range m.Garbage {
				if m.Served()[o.ID] == o.Build {
					t.Fatalf("seed %d: %v is served and is garbage", seed, o)
				}
			}
			for _, b := range begun {
				for _, o := range b.Outputs {
					if !slices.Contains(m.Stored(o.ID), b.Number) {
						t.Fatalf("seed %d: nothing would remove or erase %v", seed, o)
					}
				}
			}
		}
	}
}

func TestConcurrentBuildsGetDifferentNumbers(t *testing.T) {
	homes := newHomes(2)
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if _, err := homes.Change(t.Context(), func(m *builds.Manifest) error { begin(m, "a"); return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if last := homes.Read(t.Context()).Manifest.LastNumber; last != 20 {
		t.Errorf("the last number is %d", last)
	}
}

func TestTheManifestOutlivesAStoreAndAChangeOfStores(t *testing.T) {
	homes := newHomes(3)
	if _, err := homes[1:].Change(t.Context(), func(m *builds.Manifest) error { serve(t, m, "a"); return nil }); err != nil {
		t.Fatal(err)
	}
	homes[1].Store = store.Failing(store.ErrDenied)
	if r := homes.Read(t.Context()); r.Err == nil || r.Manifest.InForce() != 1 {
		t.Errorf("the reading is %+v", r)
	}
	if _, err := homes.Change(t.Context(), func(*builds.Manifest) error { return nil }); err == nil {
		t.Error("the manifest was changed although a store may have a later one")
	}
}

// This value is in format 1, which must be read for good.
func TestFormat1IsReadAndALaterFormatIsRefused(t *testing.T) {
	m, err := builds.Parse([]byte(`{"version":1,"step":9,"last_number":3,"trimmed":["a"],"garbage":[{"id":"a","build":1,"name":"hot"}],
		"promoted":[{"number":2,"began":"2026-01-31T03:30:00Z","rules":"1a2b3c4d","outputs":[{"id":"a","build":2,"name":"hot"}]}],
		"others":[{"number":3,"began":"2026-02-01T03:30:00Z","state":"staged","rules":"1a2b3c4d","outputs":[{"id":"a","build":3,"name":"hot"}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if staged, _ := m.LatestStaged(); staged != 3 || m.Served()["a"] != 2 || len(m.Stored("a")) != 3 {
		t.Errorf("it was read as %+v", m)
	}
	for text, want := range map[string]string{`{"version":2,"promoted":7}`: "use a newer recod", `{"vers`: "damaged", `{}`: "damaged"} {
		if _, err := builds.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
