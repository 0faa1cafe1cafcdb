package embedded

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/sources/store"
)

func expiring(key, data string, ttl time.Duration) store.Write {
	w := put(key, data)
	w.TTL = ttl
	return w
}

// listed returns the expiry of each key that List visits.
func listed(t *testing.T, s *Store) map[string]time.Time {
	t.Helper()
	all := map[string]time.Time{}
	must(t, s.List(t.Context(), func(l store.Listing) error {
		all[l.Name] = l.Expires
		return nil
	}))
	return all
}

func TestAStoreThatIsAlreadyOpenSeesKeysExpire(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	copyFile(t, "testdata/version1.db", path)
	reader, writer := mustOpen(t, path), mustOpen(t, path)
	expect(t, reader, "\x01tu7 -", "uid_7", "brief")
	write(t, writer, expiring("brief", "x", time.Millisecond), expiring("long", "y", time.Hour))
	time.Sleep(3 * time.Millisecond)
	expect(t, reader, "\x01tu7 - y", "uid_7", "brief", "long")
	if version := ask(t, path, "SELECT * FROM pragma_user_version"); version != "3" {
		t.Errorf("the file is in version %s", version)
	}
}

func TestALargeLoadKeepsItsTTLsAndExpiredRowsLeaveTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	s := mustOpen(t, path)
	const rows = 2 * batchWeight / rowWeight
	must(t, s.PutAll(t.Context(), func(yield func(store.Write, error) bool) {
		// The file gets the column expires when a batch is already staged.
		for i := range rows {
			yield(put(fmt.Sprint("kept", i), "x"), nil)
		}
		for i := range rows {
			yield(expiring(fmt.Sprint("brief", i), "x", time.Millisecond), nil)
		}
		yield(expiring("long", "x", time.Hour), nil)
	}))
	eventually(t, func() bool { return ask(t, path, "SELECT count(*) FROM kv") == fmt.Sprint(rows+1) })
	all := listed(t, s)
	if left := time.Until(all["long"]); len(all) != rows+1 || left < 50*time.Minute || left > time.Hour || !all["kept0"].IsZero() {
		t.Errorf("%d keys are listed; long expires in %v, and kept0 at %v", len(all), left, all["kept0"])
	}
	if version := ask(t, path, "SELECT * FROM pragma_user_version"); version != "3" {
		t.Errorf("the load left the file in version %s", version)
	}
}

func TestAStagedRowThatHasExpiredHidesTheRowThatItOverrides(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
	write(t, s, put("a", "old"), put("b", "old"), put("c", "old"))
	l := &loader{Store: s, id: 1, batch: []store.Write{expiring("a", "new", time.Millisecond), expiring("b", "new", time.Hour)}}
	must(t, l.stageBatch(t.Context(), published))
	time.Sleep(3 * time.Millisecond)
	for range 2 {
		expect(t, s, "- new old", "a", "b", "c")
		if all := listed(t, s); len(all) != 2 || all["b"].IsZero() {
			t.Errorf("the keys are listed as %v", all)
		}
		l.finish(t.Context())
	}
}

func TestASwapFindsEmptyValuesAndOtherProgramsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	s := mustOpen(t, path)
	write(t, s, put("empty", ""))
	ask(t, path, "INSERT INTO kv VALUES (CAST('text' AS BLOB), 'theirs'), (CAST('number' AS BLOB), 7)")
	for _, name := range []string{"empty", "text", "number"} {
		w := store.SwapOf(store.Key{Name: name}, s.get(t.Context(), name)[0])
		w.Bytes = []byte("new")
		write(t, s, w)
		expect(t, s, "new", name)
	}
}

func TestNoCallFailsWhileTheFileGetsItsFirstTTL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	stores := []*Store{mustOpen(t, path), mustOpen(t, path)}
	var all sync.WaitGroup
	for i := range 6 {
		all.Go(func() {
			s, key := stores[i%2], fmt.Sprint("k", i)
			for round := range 20 {
				w := expiring(key, fmt.Sprint(round), time.Duration(round/10)*time.Hour)
				if err := store.FirstError(s.Write(t.Context(), []store.Write{w})); err != nil {
					t.Error(err)
				}
				expect(t, stores[round%2], fmt.Sprint(round), key)
			}
		})
	}
	all.Wait()
}
