// Package storetest is the conformance suite that every kind of store passes.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// Environment returns a store.Environment with a temporary directory.
func Environment(t testing.TB) store.Environment {
	return store.Environment{DataDir: t.TempDir(), Metrics: metrics.New(), Logger: slog.New(slog.DiscardHandler), IfMissing: store.Create}
}

// Open opens a store for the length of a test, from its options in YAML, which format and args give.
func Open(t testing.TB, kind store.Kind, format string, args ...any) store.Store {
	t.Helper()
	return OpenIn(t, Environment(t), kind, format, args...)
}

// OpenIn is Open in a given environment.
func OpenIn(t testing.TB, env store.Environment, kind store.Kind, format string, args ...any) store.Store {
	t.Helper()
	var report spec.Report
	documents, _ := spec.Parse("store.yaml", fmt.Appendf(nil, "{"+format+"}", args...), &report)
	config := kind.Configure("test", documents[0].Options(kind.Options...))
	if problems := report.Problems(); len(problems) > 0 {
		t.Fatal(problems)
	}
	opened, err := config.Open(env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	})
	return opened
}

// Get reads a key as text: its bytes, "absent", or "error: ...".
func Get(ctx context.Context, s store.Store, name string) string {
	return Format(store.ReadAll(ctx, s, store.Key{Name: name})[0])
}

// Format returns a result as text: its bytes, "absent", or "error: ...".
func Format(result store.Result) string {
	if result.Err != nil {
		return "error: " + result.Err.Error()
	} else if !result.Found && result.Bytes == nil {
		return "absent"
	}
	return string(result.Bytes)
}

// Expect checks what Get returns.
func Expect(t testing.TB, s store.Store, name, want string) {
	t.Helper()
	if got := Get(t.Context(), s, name); got != want {
		t.Errorf("%.40q is %.200q, want %.200q", name, got, want)
	}
}

// Put returns the write of text to a key.
func Put(name, text string) store.Write {
	return store.Write{Key: store.Key{Name: name}, Value: store.Value{Bytes: []byte(text)}}
}

// Delete returns the deletion of a key.
func Delete(name string) store.Write {
	return store.Write{Op: store.Delete, Key: store.Key{Name: name}}
}

func swap(name string, old []byte, text string) store.Write {
	w := Put(name, text)
	w.Op = store.Swap
	w.Old = old
	return w
}

// Write makes writes that must not fail, and returns whether the last was done.
func Write(t testing.TB, s store.Store, writes ...store.Write) bool {
	t.Helper()
	outcomes := s.Write(t.Context(), writes)
	if err := store.FirstError(outcomes); err != nil {
		t.Fatal(err)
	}
	return outcomes[len(outcomes)-1].Done
}

// Run tests an empty store whose servers are running.
func Run(t *testing.T, kind store.Kind, s store.Store) {
	t.Run("values", func(t *testing.T) { values(t, s) })
	t.Run("keys", func(t *testing.T) { keys(t, s) })
	t.Run("batches", func(t *testing.T) { batches(t, s) })
	t.Run("swaps", func(t *testing.T) { swaps(t, s) })
	t.Run("racing swaps", func(t *testing.T) { racingSwaps(t, s) })
	t.Run("scans", func(t *testing.T) { scans(t, s, kind.Scans) })
	if kind.Expires {
		t.Run("expiry", func(t *testing.T) { expiry(t, s, kind.Abilities) })
	}
}

func values(t *testing.T, s store.Store) {
	Expect(t, s, "value", "absent")
	for _, text := range []string{"one", "", "\x00\xff\r\nEND\r\n", strings.Repeat("large", 150_000)} {
		Write(t, s, Put("value", text))
		Expect(t, s, "value", text)
	}
	first := Write(t, s, Delete("value"))
	second := Write(t, s, Delete("value"))
	if !first || second {
		t.Errorf("deleting a key twice reported %v and %v", first, second)
	}
	Expect(t, s, "value", "absent")
	Write(t, s, Put("value", "back"))
	Expect(t, s, "value", "back")

	// A value that does not fit must leave the old one. memcached, left to itself, would drop it.
	huge := Put("value", strings.Repeat("x", 11<<20))
	if s.Fits(huge.Key, huge.Value) != nil {
		if err := s.Write(t.Context(), []store.Write{huge})[0].Err; err == nil {
			t.Error("a value that does not fit was written")
		}
		Expect(t, s, "value", "back")
	}
}

// keys checks that any text is a key of its own, and never a command.
func keys(t *testing.T, s store.Store) {
	long := strings.Repeat("长", 1400)
	names := []string{
		"007", "7", "K", "k", "k ", "two words", "k\r\nflush_all", "*2\r\n$3\r\nGET", "k\x00", "k\x7f", "\xff\xfe", "{k}", "a,b,:", "'; --",
		long + "1", long + "2", "recod:sha256:" + strings.Repeat("0", 64),
	}
	for _, name := range names {
		Expect(t, s, name, "absent")
		Write(t, s, Put(name, "of "+name))
	}
	for _, name := range names {
		Expect(t, s, name, "of "+name)
	}
	Expect(t, s, strings.Repeat("k", 100_000), "absent")
}

func batches(t *testing.T, s store.Store) {
	const n = 2_500
	var writes []store.Write
	keys := make([]store.Key, n)
	for i := range keys {
		keys[i].Name = fmt.Sprintf("%c%d-batch", 'a'+i%26, i)
		if i%3 > 0 {
			writes = append(writes, Put(keys[i].Name, strconv.Itoa(i)))
		}
	}
	Write(t, s, writes...)
	answered := make([]int, n)
	s.Read(t.Context(), keys, func(answers []store.Answer) {
		for _, a := range answers {
			want := strconv.Itoa(a.At)
			answered[a.At]++
			if a.At%3 == 0 {
				want = "absent"
			}
			if got := Format(a.Result); got != want {
				t.Fatalf("%s is %q, want %q", keys[a.At].Name, got, want)
			}
		}
	})
	if slices.Min(answered) != 1 || slices.Max(answered) != 1 {
		t.Errorf("keys were answered from %d to %d times", slices.Min(answered), slices.Max(answered))
	}
	results := store.ReadAll(t.Context(), s)
	outcomes := s.Write(t.Context(), nil)
	if len(results)+len(outcomes) > 0 {
		t.Errorf("empty batches gave %v and %v", results, outcomes)
	}
}

func swaps(t *testing.T, s store.Store) {
	for i, step := range []struct {
		write store.Write
		done  bool
		then  string
	}{
		{swap("swap", []byte("a"), "b"), false, "absent"},
		{swap("swap", nil, "a"), true, "a"},
		{swap("swap", nil, "b"), false, "a"},
		{swap("swap", []byte("x"), "b"), false, "a"},
		{swap("swap", []byte("a"), "b"), true, "b"},
		{Put("swap", "c"), true, "c"},
		{swap("swap", []byte("b"), "d"), false, "c"},
		{Delete("swap"), true, "absent"},
		{swap("swap", []byte("c"), "d"), false, "absent"},
		{swap("swap", nil, "e"), true, "e"},
	} {
		if done := Write(t, s, step.write); done != step.done {
			t.Errorf("step %d reported %v", i, done)
		}
		Expect(t, s, "swap", step.then)
	}
}

func racingSwaps(t *testing.T, s store.Store) {
	const writers, each = 6, 15
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			for done := 0; done < each; {
				read := store.ReadAll(t.Context(), s, store.Key{Name: "counter"})[0]
				outcome := s.Write(t.Context(), []store.Write{swap("counter", read.Bytes, string(read.Bytes)+"+")})[0]
				if err := errors.Join(read.Err, outcome.Err); err != nil {
					t.Error(err)
					return
				} else if outcome.Done {
					done++
				}
			}
		})
	}
	all.Wait()
	Expect(t, s, "counter", strings.Repeat("+", writers*each))
}

func scans(t *testing.T, s store.Store, can bool) {
	const prefix = `s[*]\?_`
	want := []string{prefix}
	writes := []store.Write{Put(prefix, "x"), Put("s*?_1", "x"), Put(`s[*]\?`, "x"), Put(`s[*]\?`+"`", "x")}
	for i := range 1_200 {
		want = append(want, prefix+strconv.Itoa(i))
		writes = append(writes, Put(prefix+strconv.Itoa(i), "x"))
	}
	Write(t, s, append(writes, Put(prefix+"deleted", "x"))...)
	Write(t, s, Delete(prefix+"deleted"))
	scan := func(prefix string) (names []string) {
		for name, err := range s.Scan(t.Context(), store.Key{Name: prefix}) {
			if err != nil && (can || !errors.Is(err, store.ErrCannotScan)) {
				t.Fatal(err)
			}
			names = append(names, name)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	slices.Sort(want)
	if !can {
		want = []string{""} // which came with the error
	}
	if got := scan(prefix); !slices.Equal(got, want) {
		t.Errorf("the scan gave %d keys, want %d", len(got), len(want))
	}
	if all := scan(""); can && (!slices.Contains(all, "s*?_1") || !slices.Contains(all, prefix)) {
		t.Errorf("a scan of everything gave only %d keys", len(all))
	}
	next, stop := iter.Pull2(s.Scan(t.Context(), store.Key{Name: prefix}))
	defer stop() // part of the way, which must not panic or leave anything open
	if name, err, _ := next(); can && (err != nil || !strings.HasPrefix(name, prefix)) {
		t.Errorf("a scan began with %q, %v", name, err)
	}
}
