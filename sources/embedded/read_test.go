package embedded

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/sources/store"
)

func keysOf(names []string) (keys []store.Key) {
	for _, name := range names {
		keys = append(keys, store.Key{Name: name})
	}
	return keys
}

func (s *Store) get(ctx context.Context, names ...string) []store.Result {
	results := make([]store.Result, len(names))
	s.Read(ctx, keysOf(names), store.Gather(results))
	return results
}

func TestLargeValuesAreDeliveredInPieces(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
	sizes := map[int]int{3: pieceBytes + 1, 600: pieceBytes / 2, 601: pieceBytes / 2, 602: pieceBytes / 2, 1199: 1}
	names := make([]string, 1200)
	for at := range names {
		names[at] = fmt.Sprint(at)
		if sizes[at] > 0 {
			write(t, s, put(names[at], strings.Repeat("a", sizes[at])))
		}
	}
	next := 0
	s.Read(t.Context(), keysOf(names), func(answers []store.Answer) {
		bytes := 0
		for _, a := range answers {
			if a.At != next || a.Err != nil || len(a.Bytes) != sizes[next] || a.Found != (sizes[next] > 0) {
				t.Fatalf("key %d is answered as %d, with %d bytes and the error %v", next, a.At, len(a.Bytes), a.Err)
			}
			bytes += len(a.Bytes)
			next++
		}
		if bytes > pieceBytes && len(answers) > 1 {
			t.Errorf("a piece of %d keys has %d bytes", len(answers), bytes)
		}
	})
	if next != len(names) {
		t.Errorf("%d keys were answered", next)
	}
}

func TestAValuePastTheLimitFailsAloneAndIsNotLoaded(t *testing.T) {
	s, err := Options{MaxValueBytes: 5 << 20}.Open(filepath.Join(t.TempDir(), "store.db"))
	must(t, err)
	defer s.Close()
	write(t, s, put("a", "small"), put("b", strings.Repeat("b", 32<<20)), put("c", "small"))
	var before, after runtime.MemStats
	var got []string
	runtime.ReadMemStats(&before)
	s.Read(t.Context(), keysOf([]string{"a", "b", "c"}), func(answers []store.Answer) {
		for _, a := range answers {
			got = append(got, fmt.Sprintf("%d %.9s %v", a.At, a.Bytes, a.Err))
		}
	})
	runtime.ReadMemStats(&after)
	want := []string{"0 small <nil>", "1  the value is larger than the 5 MiB that this node has the memory to read", "2 small <nil>"}
	if allocated := after.TotalAlloc - before.TotalAlloc; !slices.Equal(got, want) || allocated > 4<<20 {
		t.Errorf("it allocated %d bytes, and gave %q", allocated, got)
	}
}
