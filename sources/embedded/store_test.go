package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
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

func mustOpen(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Options{}.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(key, data string) store.Write {
	return store.Write{Key: store.Key{Name: key}, Value: store.Value{Bytes: []byte(data)}}
}

// pairs gives each key the value, and then yields what finish returns, if that is an error.
func pairs(data string, finish func() error, keys ...string) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		for _, key := range keys {
			if !yield(put(key, data), nil) {
				return
			}
		}
		if finish != nil {
			if err := finish(); err != nil {
				yield(store.Write{}, err)
			}
		}
	}
}

func (s *Store) swap(ctx context.Context, key string, old, value []byte) (swapped bool, err error) {
	done, err := s.queueAndCommit(ctx, []store.Write{{Op: store.Swap, Key: store.Key{Name: key}, Old: old, Value: store.Value{Bytes: value}}})
	return err == nil && done[0], err
}

func remove(key string) store.Write { return store.Write{Op: store.Delete, Key: store.Key{Name: key}} }

// write fails rather than wait long for the lock.
func write(t *testing.T, s *Store, writes ...store.Write) []bool {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	done, err := s.queueAndCommit(ctx, writes)
	must(t, err)
	return done
}

// ask runs statements as another program would, and returns the one value of a SELECT.
func ask(t *testing.T, path, statements string) (answer string) {
	t.Helper()
	c, err := connect(path, "mode=rw&_pragma=busy_timeout(20000)")
	must(t, err)
	defer c.Close()
	if !strings.HasPrefix(statements, "SELECT") {
		must(t, c.execScript(statements))
		return ""
	}
	must(t, c.queryRow(statements, &answer))
	return answer
}

func expect(t *testing.T, s *Store, want string, keys ...string) {
	t.Helper()
	var got []string
	for _, r := range s.get(t.Context(), keys...) {
		switch {
		case r.Err != nil:
			got = append(got, r.Err.Error())
		case r.Found:
			got = append(got, string(r.Bytes))
		default:
			got = append(got, "-")
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%.80q hold %.80q, want %.80q", keys, got, want)
	}
}

func TestPutGetDelete(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "new dir?#%20", "视频.db"))
	keys := []string{"007", "'); DROP TABLE kv; --", "a\x00b", "\xff", strings.Repeat("长", 5000)}
	for i := range 1200 {
		keys = append(keys, fmt.Sprint("k", i))
	}
	if err := errors.Join(s.PutAll(t.Context(), pairs("x", nil, keys...)), s.PutAll(t.Context(), pairs("y", nil, "007"))); err != nil {
		t.Fatal(err)
	}
	expect(t, s, "y"+strings.Repeat(" x", len(keys)-1), keys...)
	if done := write(t, s, remove("k1"), remove("none")); !slices.Equal(done, []bool{true, false}) {
		t.Errorf("the deletes returned %v", done)
	}
	expect(t, s, "- - - x", "7", "a", "k1", "k2")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if r := s.get(ended, "none")[0]; r.Err == nil {
		t.Error("a read that did not happen is reported as a miss")
	}
}

func TestALoadIsAllOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	writer, reader := mustOpen(t, path), mustOpen(t, path)
	if err := writer.PutAll(t.Context(), pairs("old", nil, "a")); err != nil {
		t.Fatal(err)
	}
	badRow := errors.New("a bad row")
	err := writer.PutAll(t.Context(), pairs("new", func() error {
		expect(t, reader, "old -", "a", "b")
		expect(t, mustOpen(t, path), "old -", "a", "b") // a daemon can start during a load
		return badRow
	}, "a", "b"))
	if !errors.Is(err, badRow) {
		t.Errorf("Put returned %v", err)
	}
	expect(t, reader, "old -", "a", "b")
}

func TestWritersThatStartTogetherWaitForEachOther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	keys := strings.Fields("a b c d e f")
	var writers sync.WaitGroup
	for _, key := range keys {
		writers.Go(func() {
			s, err := Options{}.Open(path)
			if err == nil {
				err = errors.Join(s.PutAll(t.Context(), pairs(key, nil, key)), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	expect(t, mustOpen(t, path), "a b c d e f", keys...)
}

// testdata/version1.db is a store as users have it. It must open in every later release.
func TestVersion1Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	copyFile(t, "testdata/version1.db", path)
	s := mustOpen(t, path)
	must(t, s.PutAll(t.Context(), pairs("new", nil, manyKeys...)))
	expect(t, s, "\x01tu7 new", "uid_7", "k0")
	if version := ask(t, path, "SELECT * FROM pragma_user_version"); version != "1" {
		t.Errorf("it is left in version %s, which the release that wrote it cannot open", version)
	}
}

// copyFile writes into any file that is there, as cp does.
func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	must(t, err)
	must(t, os.WriteFile(to, data, 0o600))
}

func TestACopyMadeByVacuumIsPutInWALMode(t *testing.T) {
	path, copied := filepath.Join(t.TempDir(), "store.db"), filepath.Join(t.TempDir(), "copy.db")
	write(t, mustOpen(t, path), put("a", "old"))
	ask(t, path, "VACUUM INTO '"+copied+"'")
	s := mustOpen(t, copied)
	writer, err := connect(copied, forWriting)
	must(t, err)
	defer writer.Close()
	must(t, writer.execScript("BEGIN EXCLUSIVE")) // Outside WAL mode, this shuts readers out.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if r := s.get(ctx, "a")[0]; string(r.Bytes) != "old" {
		t.Errorf("a read during a write gave %+v", r)
	}
}

func TestWritesAreSyncedInFull(t *testing.T) {
	writer := mustOpen(t, filepath.Join(t.TempDir(), "store.db")).current.Load().file.writer
	for pragma, want := range map[string]int{"synchronous": 2, "fullfsync": 1} {
		var got int
		must(t, writer.queryRow("PRAGMA "+pragma, &got))
		if got != want {
			t.Errorf("%s is %d", pragma, got)
		}
	}
}

func TestWritesThatWaitShareATransaction(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	s := mustOpen(t, path)
	other, err := connect(path, forWriting)
	must(t, err)
	defer other.Close()
	must(t, other.execScript("BEGIN IMMEDIATE"))
	before := stampsIn(t, path)

	impatient, giveUp := context.WithCancel(t.Context())
	var first, rest sync.WaitGroup
	first.Go(func() {
		if _, err := s.swap(impatient, "late", nil, []byte("x")); !errors.Is(err, context.Canceled) {
			t.Errorf("the write that gave up returned %v", err)
		}
	})
	eventually(t, func() bool { return len(s.writing) == 1 })
	const writers = 64
	var winners atomic.Int32
	for range writers {
		rest.Go(func() {
			swapped, err := s.swap(t.Context(), "a", nil, []byte("x"))
			if err != nil {
				t.Error(err)
			} else if swapped {
				winners.Add(1)
			}
		})
	}
	eventually(t, func() bool {
		s.queue.mu.Lock()
		defer s.queue.mu.Unlock()
		return len(s.queue.waiting) == 1+writers
	})
	giveUp()
	first.Wait()
	must(t, other.execScript("ROLLBACK"))
	rest.Wait()
	if commits := stampsIn(t, path) - before; commits != 1 || winners.Load() != 1 {
		t.Errorf("there were %d commits, and %d swaps of one key won", commits, winners.Load())
	}
	expect(t, s, "x -", "a", "late")
}

func stampsIn(t *testing.T, path string) int {
	t.Helper()
	wal, err := os.ReadFile(path + walSuffix)
	must(t, err)
	frames, err := summarizeWAL(bytes.NewReader(wal))
	must(t, err)
	return len(frames.stamps)
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not happen")
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for statement, want := range map[string]string{
		"PRAGMA user_version = 4":   "use a newer recod",
		"PRAGMA application_id = 1": "another program's database",
	} {
		path := filepath.Join(t.TempDir(), "store.db")
		mustOpen(t, path)
		ask(t, path, statement)
		if _, err := (Options{}).Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s the error is %v", statement, err)
		}
	}
}
