package embedded

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/store"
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
