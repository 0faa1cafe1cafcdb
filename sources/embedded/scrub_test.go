package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/sources/store"
)

// filesWith returns the names of a database's files that have a text in their bytes.
func filesWith(t *testing.T, s *Store, text string) (names []string) {
	t.Helper()
	paths, err := filepath.Glob(s.path + "*")
	must(t, err)
	for _, path := range paths {
		var content []byte
		switch path {
		case s.path + shmSuffix: // Closing it would drop SQLite's locks, and it holds no values.
		case s.path:
			raw, err := openRaw(path)
			must(t, err)
			content, err = io.ReadAll(io.NewSectionReader(raw, 0, 1<<40))
			must(t, errors.Join(err, raw.Close()))
		default:
			content, err = os.ReadFile(path)
			must(t, err)
		}
		if bytes.Contains(content, []byte(text)) {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func TestAScrubLeavesNoDeletedBytesAndLosesNoWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "it's.db")
	copyFile(t, "testdata/version1.db", path)
	s, other := mustOpen(t, path), mustOpen(t, path)
	var puts, deletes []store.Write
	for i := range 3000 {
		key := fmt.Sprintf("%08x-%s", uint32(i)*2654435761, map[bool]string{true: "gone", false: "kept"}[i%10 == 0])
		puts = append(puts, put(key, strings.Repeat(key, 1+i%400)))
		if i%10 == 0 {
			deletes = append(deletes, remove(key))
		}
	}
	write(t, s, puts...)
	write(t, s, append(deletes, remove("uid_7"))...)
	for _, suffix := range []string{setAsideSuffix, keptSuffix + "1"} {
		must(t, os.WriteFile(path+suffix, []byte("-gone"), 0o600))
	}
	if names := filesWith(t, s, "-gone"); len(names) < 3 {
		t.Fatalf("before the scrub, the deleted bytes are only in %v", names)
	}

	var scrubbed atomic.Bool
	var users sync.WaitGroup
	for i, user := range []*Store{s, other} {
		users.Go(func() {
			for n := 0; !scrubbed.Load(); n++ {
				key := fmt.Sprint("busy", i)
				write(t, user, put(key, fmt.Sprint(n)))
				expect(t, user, fmt.Sprint(n), key)
			}
		})
	}
	kept, err := s.Scrub(t.Context())
	scrubbed.Store(true)
	users.Wait()
	must(t, err)
	if names := filesWith(t, s, "-gone"); len(kept) != 1 || !slices.Equal(names, []string{filepath.Base(kept[0])}) {
		t.Errorf("the deleted bytes are in %v, and the scrub says that it kept %v", names, kept)
	}
	if names := filesWith(t, s, "uid_7"); names != nil {
		t.Errorf("a key that an earlier release wrote is in %v", names)
	}
	expect(t, other, string(puts[1].Bytes), puts[1].Name)
	if verdict := ask(t, path, "SELECT * FROM pragma_integrity_check"); verdict != "ok" {
		t.Error(verdict)
	}
}

func TestAScrubLeavesNoExpiredRow(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
	writes := []store.Write{expiring("kept", "x", time.Hour)}
	for i := range 2*expiredPerBatch + 1 {
		writes = append(writes, expiring(fmt.Sprint(i, "-gone"), "x", 50*time.Millisecond))
	}
	write(t, s, writes...)
	time.Sleep(52 * time.Millisecond)
	_, err := s.Scrub(t.Context())
	must(t, err)
	if names := filesWith(t, s, "-gone"); names != nil {
		t.Errorf("expired keys are in %v", names)
	}
	expect(t, s, "x", "kept")
}

func TestAScrubRefusesToFillTheDisk(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
	s.freeBytes = func(string) float64 { return spareBytes }
	if _, err := s.Scrub(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot be rebuilt") {
		t.Errorf("the scrub gives %v", err)
	}
}

// BenchmarkScrub rebuilds a store of about 100 MB. Writes wait for that long.
func BenchmarkScrub(b *testing.B) {
	s, err := Options{}.Open(filepath.Join(b.TempDir(), "store.db"))
	must(b, err)
	defer s.Close()
	keys := make([]string, 150_000)
	for i := range keys {
		keys[i] = fmt.Sprint("his_", i)
	}
	must(b, s.PutAll(b.Context(), pairs(strings.Repeat("x", 600), func() error { return nil }, keys...)))
	for b.Loop() {
		_, err := s.Scrub(b.Context())
		must(b, err)
	}
}

func TestScrubsCanFollowEachOtherAndOverlap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	var scrubbers sync.WaitGroup
	for _, s := range []*Store{mustOpen(t, path), mustOpen(t, path)} {
		scrubbers.Go(func() {
			for range 10 {
				write(t, s, put("key", "value"))
				if _, err := s.Scrub(t.Context()); err != nil {
					t.Error(err)
				}
			}
			expect(t, s, "value", "key")
		})
	}
	scrubbers.Wait()
}
