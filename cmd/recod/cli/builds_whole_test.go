package cli

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/sources"
)

// filmedStore keeps its content as it was after each write. Each frame is what a build that was killed then would leave.
type filmedStore struct {
	mu     sync.Mutex
	data   map[string][]byte
	frames []map[string][]byte
	// beforePut, if it is set, is called with the key of each Put.
	beforePut func(key string)
}

func (f *filmedStore) write(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.frames = append(f.frames, maps.Clone(f.data))
}

func (f *filmedStore) Get(_ context.Context, keys []string) (results []sources.Result, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range keys {
		value, found := f.data[key]
		results = append(results, sources.Result{Value: value, Found: found})
	}
	return results, nil
}

func (f *filmedStore) Put(_ context.Context, key string, value []byte) error {
	if f.beforePut != nil {
		f.beforePut(key)
	}
	f.write(func() { f.data[key] = value })
	return nil
}

func (f *filmedStore) Swap(_ context.Context, key string, old, value []byte) (swapped bool, _ error) {
	f.write(func() {
		swapped = bytes.Equal(f.data[key], old)
		if swapped {
			f.data[key] = value
		}
	})
	return swapped, nil
}

func (f *filmedStore) Delete(_ context.Context, key string) (existed bool, _ error) {
	f.write(func() {
		_, existed = f.data[key]
		delete(f.data, key)
	})
	return existed, nil
}

func (f *filmedStore) Keys(_ context.Context, prefix string) iter.Seq2[string, error] {
	f.mu.Lock()
	defer f.mu.Unlock()
	keys := slices.Collect(maps.Keys(f.data))
	return func(yield func(string, error) bool) {
		for _, key := range keys {
			if strings.HasPrefix(key, prefix) && !yield(key, nil) {
				return
			}
		}
	}
}

func (*filmedStore) Close() error { return nil }

// runOn runs a command whose stores of the type film are in. It returns the status, and all that was printed.
func (s *site) runOn(in *filmedStore, stdin string, args ...string) (int, string) {
	var out bytes.Buffer
	film := kind.Store{Name: "film", Open: func(kind.Options) (sources.Database, error) { return in, nil }}
	status := Run(append(args, "-r", s.rules, "--data", s.data), strings.NewReader(stdin), &out, &out, film)
	return status, out.String()
}

func TestABuildThatIsRemovedWhileItWritesLeavesNoKeys(t *testing.T) {
	s := releaseSite(t, "{size: 4MiB}", "{size: 4MiB}, film: {type: film, timeout: 1m}", "embedded", "film")
	film := &filmedStore{data: map[string][]byte{}}
	remove := sync.OnceFunc(func() { s.runOn(film, "", "builds", "remove", "1") })
	film.beforePut = func(key string) {
		if strings.Contains(key, "build.output") {
			remove()
		}
	}
	if status, printed := s.runOn(film, night(1), "build", "-", "similar"); status != 1 || !strings.Contains(printed, "was removed while it ran") {
		t.Fatal(printed)
	}
	if len(film.data) != 1 {
		t.Errorf("want only the manifest, and there are %v", slices.Sorted(maps.Keys(film.data)))
	}
}

// listsAndModel are edits of rankerRules that give its page two built lists, besides the model.
var listsAndModel = []string{
	"  all:", "  hot: {type: list, key: hot, build: hot}\n  genre: {type: list, key: \"hot_in_{'drama'}\", build: {method: hot, by: video.genre}}\n  all:",
	"limit: 4}", "limit: 4, fields: {hot: 'score(hot, item.id)', genre: 'score(genre, item.id)'}}",
}

var (
	firstLog, secondLog = strangers(200, 1, 2, 3, 3), strangers(200, 15, 16, 17, 17)
	pageItems           = regexp.MustCompile(`"items":.*\]`)
)

func TestABuildThatIsKilledAtAnyWriteLeavesOneBuildWhole(t *testing.T) {
	s := rankerSite(t)
	s.editRanker(append([]string{
		"{size: 4MiB}}", "{size: 4MiB}, film: {type: film, timeout: 1m}}\ndefaults: {tiers: [embedded]}", "    features:", "    store: film\n    features:",
		"  all:", strings.ReplaceAll(listsAndModel[1], "build:", "tiers: [film], build:"),
	}, listsAndModel[2:]...)...)
	run := func(in *filmedStore, log string, args ...string) string {
		t.Helper()
		status, printed := s.runOn(in, log, args...)
		if status != 0 {
			t.Fatalf("%v: %s", args, printed)
		}
		return printed
	}
	pageOf := func(data map[string][]byte) string {
		return pageItems.FindString(run(&filmedStore{data: data}, "", "query", "home", "uid=new", "--json"))
	}
	film := &filmedStore{data: map[string][]byte{}}
	run(film, firstLog, "build", "-", "--keep", "2")
	run(film, firstLog, "build", "-", "--keep", "2")
	before := pageOf(film.data)
	film.frames = nil
	if printed := run(film, secondLog, "build", "-", "--keep", "2"); !strings.Contains(printed, "built ranker") {
		t.Fatal(printed)
	}
	after := pageOf(film.data)

	var pages []string
	for _, frame := range film.frames {
		pages = append(pages, pageOf(frame))
	}
	if got := slices.Compact(pages); !slices.Equal(got, []string{before, after}) {
		t.Errorf("the pages went through:\n%s", strings.Join(got, "\n"))
	}
	// The next builds leave nothing of the killed one, whether it was writing or was removing an old build.
	for _, frame := range []map[string][]byte{film.frames[len(film.frames)/4], film.frames[len(film.frames)*3/4]} {
		again := &filmedStore{data: frame}
		run(again, firstLog, "build", "-", "--keep", "2")
		run(again, secondLog, "build", "-", "--keep", "2")
		if len(again.data) != len(film.data) {
			t.Errorf("%d keys are left, want %d: %v", len(again.data), len(film.data), slices.Sorted(maps.Keys(again.data)))
		}
	}
}

func TestNoPageMixesTwoBuildsWhileADaemonSwitches(t *testing.T) {
	s := rankerSite(t, listsAndModel...)
	s.build(firstLog)
	d := s.serve()
	page := func() string {
		_, _, text := d.fetch("GET", d.public+"/v1/recommend/home?uid=new&seed=1", "")
		return pageItems.FindString(text)
	}
	seen := []string{page()}
	awaitChange := func() {
		last := seen[len(seen)-1]
		for range 3 { // Pages go on being compared for a while after the change.
			d.eventually("another page", func() bool {
				seen = slices.Compact(append(seen, page()))
				return seen[len(seen)-1] != last
			})
		}
	}
	var command sync.WaitGroup
	for _, line := range []string{"build -", "builds rollback", "builds promote 2"} {
		command.Go(func() { s.expectOn(secondLog, line, 0, "is in force") })
		awaitChange()
		command.Wait()
	}
	if len(seen) != 4 || seen[0] != seen[2] || seen[1] != seen[3] {
		t.Errorf("the pages went through:\n%s", strings.Join(seen, "\n"))
	}
	if !strings.HasPrefix(seen[1], `"items":[{"id":"17"`) {
		t.Errorf("the second page is %s", seen[1])
	}
}

func TestANodeWaitsForAModelOnlyWhileItsOwnBuildIsKept(t *testing.T) {
	redis := testservers.For(t, testservers.Redis)
	stores := fmt.Sprintf("{size: 4MiB}, shared: {type: redis, servers: %q, timeout: 1m}}\ndefaults: {tiers: [embedded]}", redis.Address)
	s := rankerSite(t, slices.Concat(listsAndModel, []string{"{size: 4MiB}}", stores, "    features:", "    store: shared\n    features:"})...)
	s.build(firstLog)
	d := s.serve()
	serves := func(number int) bool {
		_, _, metrics := d.fetch("GET", d.admin+"/metrics", "")
		return strings.Contains(metrics, fmt.Sprintf("\nrecod_build %d\n", number))
	}
	s.build(secondLog, "--stage")
	lost, err := redis.Ask(t.Context(), "DEL", "recod:1:build.output:model.ranker:2:0:0")
	if lost != "1" {
		t.Fatalf("deleting a part of the model gave %q and %v", lost, err)
	}
	s.expect("builds promote", "build 2 is in force")
	d.awaitOutput("the new build cannot be served yet")
	if !serves(1) {
		t.Error("the node has left a whole build for one with no model")
	}
	s.build(secondLog, "hot", "--keep", "2") // This removes the first build's hot.
	d.eventually("build 3", func() bool { return serves(3) })
	s.build(secondLog, "hot")
	d.eventually("build 4, although the model is still damaged", func() bool { return serves(4) })
}
