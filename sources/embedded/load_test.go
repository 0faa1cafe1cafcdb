package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/sources/store"
)

// manyKeys fill more than two batches.
var manyKeys = func() (keys []string) {
	for i := range 9000 {
		keys = append(keys, fmt.Sprint("k", i))
	}
	return keys
}()

// twoStores opens one file as a load and as a daemon would.
func twoStores(t *testing.T) (path string, loading, serving *Store) {
	path = filepath.Join(t.TempDir(), "store.db")
	loading = mustOpen(t, path)
	write(t, loading, put("k0", "old"), put("k1", "old"), put("other", "old"))
	return path, loading, mustOpen(t, path)
}

func expectKeys(t *testing.T, s *Store, prefix string, want ...string) {
	t.Helper()
	var got []string
	for key, err := range s.Scan(t.Context(), store.Key{Name: prefix}) {
		must(t, err)
		got = append(got, key)
	}
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%d keys are listed, want %d in order", len(got), len(want))
	}
}

func expectTidy(t *testing.T, path string) {
	t.Helper()
	got := ask(t, path, "SELECT concat_ws(' ', (SELECT count(*) FROM staged), (SELECT count(*) FROM load), user_version) FROM pragma_user_version")
	if got != "0 0 1" {
		t.Errorf("the staged rows, the loads and the version are %s", got)
	}
}

func TestOthersWriteDuringALargeLoad(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("a bad row")} {
		path, loading, serving := twoStores(t)
		err := loading.PutAll(t.Context(), pairs("new", func() error {
			write(t, serving, put("event", "kept"), remove("k1"))
			must(t, serving.PutAll(t.Context(), pairs("small", nil, "other")))
			expect(t, serving, "old - - kept", "k0", "k1", "k2", "event")
			expectKeys(t, serving, "k", "k0")
			return outcome
		}, manyKeys...))
		if !errors.Is(err, outcome) {
			t.Fatalf("Load returned %v, want %v", err, outcome)
		}
		want := "new - new kept small"
		if outcome != nil {
			want = "old - - kept small"
		}
		expect(t, serving, want, "k0", "k1", "k8999", "event", "other")
		expectTidy(t, path)
	}
}

func TestALargeLoadStopsBeforeTheDiskIsFull(t *testing.T) {
	path, loading, serving := twoStores(t)
	err := loading.PutAll(t.Context(), pairs("new", func() error {
		loading.freeBytes = func(string) float64 { return spareBytes - 1 }
		return nil
	}, manyKeys...))
	if err == nil || !strings.Contains(err.Error(), "its disk is full") {
		t.Errorf("Load returned %v", err)
	}
	expect(t, serving, "old -", "k0", "k2")
	expectTidy(t, path)
}

// pauseLoad leaves a load of manyKeys in a state. Closing the lock that it returns is like killing the load.
func pauseLoad(t *testing.T, s *Store, state string) (lock *os.File) {
	l := &loader{Store: s, id: 1}
	for w := range pairs("new", nil, manyKeys...) {
		l.batch = append(l.batch, w)
	}
	must(t, l.stageBatch(t.Context(), state))
	t.Cleanup(func() { _ = l.lock.Close() })
	return l.lock
}

func loadOtherKeys(t *testing.T, s *Store) {
	var keys []string
	for _, key := range manyKeys {
		keys = append(keys, "next "+key)
	}
	must(t, s.PutAll(t.Context(), pairs("next", nil, keys...)))
}

func TestALoadKilledBeforeItIsPublishedLeavesNothing(t *testing.T) {
	path, loading, serving := twoStores(t)
	must(t, pauseLoad(t, loading, staging).Close())
	loadOtherKeys(t, serving)
	expect(t, serving, "old - next", "k0", "k2", "next k0")
	expectTidy(t, path)
}

func TestTidyingUndoesNoLaterWrite(t *testing.T) {
	path, loading, serving := twoStores(t)
	lock := pauseLoad(t, loading, published)
	expect(t, serving, "new new new old", "k0", "k1", "k8999", "other")
	expectKeys(t, serving, "k", manyKeys...)
	if version := ask(t, path, "SELECT * FROM pragma_user_version"); version != "2" {
		t.Errorf("it is in version %s, whose readers would see half of the load", version)
	}
	for old, want := range map[string]bool{"old": false, "new": true} {
		if swapped, err := serving.swap(t.Context(), "k0", []byte(old), []byte("event")); swapped != want || err != nil {
			t.Errorf("a swap of %s returned %v, %v", old, swapped, err)
		}
	}
	if done := write(t, serving, remove("k1"), remove("k2"), put("k3", "put")); slices.Contains(done, false) {
		t.Errorf("the writes returned %v", done)
	}
	expect(t, serving, "event - - put new", "k0", "k1", "k2", "k3", "k8999")
	must(t, lock.Close())
	loadOtherKeys(t, serving)
	expect(t, serving, "event - - put new", "k0", "k1", "k2", "k3", "k8999")
	expectTidy(t, path)
}

// testdata/version2.db has a published load. It must open in every later release.
func TestVersion2Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	copyFile(t, "testdata/version2.db", path)
	expect(t, mustOpen(t, path), "staged staged plain", "a", "b", "c")
}

func TestALoadStartsAgainIfWhatItSwapsChanges(t *testing.T) {
	for _, size := range []struct{ before, after int }{{0, 0}, {0, len(manyKeys)}, {len(manyKeys), 0}} {
		_, loading, serving := twoStores(t)
		passes := 0
		must(t, loading.PutAll(t.Context(), func(yield func(store.Write, error) bool) {
			passes++
			pairs("new", nil, manyKeys[:size.before]...)(yield)
			held := loading.get(t.Context(), "other")[0].Bytes
			patch := put("other", string(held)+"+patch")
			patch.Op = store.Swap
			patch.Old = held
			yield(patch, nil)
			pairs("new", nil, manyKeys[:size.after]...)(yield)
			if passes == 1 {
				write(t, serving, put("other", "changed"))
			}
		}))
		expect(t, serving, "changed+patch", "other")
	}
}

func TestLargeLoadsTakeTurns(t *testing.T) {
	path, first, second := twoStores(t)
	secondEnded := make(chan error, 1)
	passes := 0
	must(t, first.PutAll(t.Context(), pairs("first", func() error {
		passes++
		if passes == 1 {
			go func() { secondEnded <- second.PutAll(t.Context(), pairs("second", nil, manyKeys...)) }()
		}
		return nil
	}, manyKeys...)))
	must(t, <-secondEnded)
	if passes != 1 {
		t.Errorf("the first load was made %d times", passes)
	}
	expect(t, first, "second second", "k0", "k8999")
	expectTidy(t, path)
}

func TestAWriterThatWaitsGoesBeforeTheNextBatch(t *testing.T) {
	path, loading, serving := twoStores(t)
	wal, err := os.Open(path + walSuffix)
	must(t, err)
	defer wal.Close()
	stored := make(chan error, 1)
	must(t, loading.write(t.Context(), func(*conn) error {
		go func() {
			_, err := serving.swap(t.Context(), "event", nil, []byte("x"))
			stored <- err
		}()
		eventually(t, func() bool {
			defer unlock(wal)
			return errors.Is(tryLock(wal, shared), errBusy)
		})
		return nil
	}))
	must(t, loading.write(t.Context(), func(*conn) error {
		expect(t, loading, "x", "event")
		return nil
	}))
	must(t, <-stored)
}
