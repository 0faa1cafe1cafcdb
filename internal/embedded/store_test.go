package embedded

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recod/recod/internal/store"
)

func mustOpen(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// pairs gives each key the value, and then yields what finish returns, if that is an error.
func pairs(data string, finish func() error, keys ...string) iter.Seq2[store.Pair, error] {
	return func(yield func(store.Pair, error) bool) {
		for _, key := range keys {
			if !yield(store.Pair{Key: key, Value: []byte(data)}, nil) {
				return
			}
		}
		if finish != nil {
			if err := finish(); err != nil {
				yield(store.Pair{}, err)
			}
		}
	}
}

func expect(t *testing.T, s *Store, want string, keys ...string) {
	t.Helper()
	var got []string
	for _, r := range s.Get(t.Context(), keys) {
		switch {
		case r.Err != nil:
			got = append(got, r.Err.Error())
		case r.Found:
			got = append(got, string(r.Value))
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
	if err := errors.Join(s.Put(t.Context(), pairs("x", nil, keys...)), s.Put(t.Context(), pairs("y", nil, "007"))); err != nil {
		t.Fatal(err)
	}
	expect(t, s, "y"+strings.Repeat(" x", len(keys)-1), keys...)
	if n, err := s.Delete(t.Context(), []string{"k1", "none"}); !slices.Equal(n, []bool{true, false}) || err != nil {
		t.Errorf("Delete returned %v, %v", n, err)
	}
	expect(t, s, "- - - x", "7", "a", "k1", "k2")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if r := s.Get(ended, []string{"none"})[0]; r.Err == nil {
		t.Error("a read that did not happen is reported as a miss")
	}
}

func TestAPutIsAllOrNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	writer, reader := mustOpen(t, path), mustOpen(t, path)
	if err := writer.Put(t.Context(), pairs("old", nil, "a")); err != nil {
		t.Fatal(err)
	}
	badRow := errors.New("a bad row")
	err := writer.Put(t.Context(), pairs("new", func() error {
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
			s, err := Open(path)
			if err == nil {
				err = errors.Join(s.Put(t.Context(), pairs(key, nil, key)), s.Close())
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
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	expect(t, mustOpen(t, filepath.Join(dir, "version1.db")), "\x01tu7", "uid_7")
}

func TestOtherFilesAreRefused(t *testing.T) {
	for statement, want := range map[string]string{
		"PRAGMA user_version = 2":   "use a newer recod",
		"PRAGMA application_id = 1": "another program's database",
	} {
		path := filepath.Join(t.TempDir(), "store.db")
		if _, err := mustOpen(t, path).db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s the error is %v", statement, err)
		}
	}
}
