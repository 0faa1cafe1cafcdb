package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/cmd/recod/cli"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

// BenchmarkEvent has one user watch their oldest video again and again, so that the history stays at one length.
func BenchmarkEvent(b *testing.B) {
	redis := testservers.For(b, testservers.Redis)
	for _, storage := range []string{"embedded native", "redis native", "redis zset", "redis list", "redis hash"} {
		for _, length := range []int{500, 10_000} {
			b.Run(fmt.Sprint(storage, " ", length), func(b *testing.B) {
				store, format, _ := strings.Cut(storage, " ")
				e := openWithHistory(b, length, fmt.Sprintf(`
params: {uid: text}
stores: {redis: {type: redis, servers: %q}}
sources: {history: {type: list, key: "his_{params.uid}", tiers: [{store: %s, format: %s}]}}
scenes: {home: {recall: [history]}}
events: {watch: {prepend: history}}`, redis.Address, store, format))
				watched := 0
				for b.Loop() {
					oldest := fmt.Sprint("v", 100_000+watched%length)
					watched++
					event := engine.Event{Name: "watch", Item: oldest, Params: map[string]any{"uid": "7"}}
					if err := e.Record(b.Context(), event); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func openWithHistory(b *testing.B, length int, rules string) *engine.Engine {
	dir := b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600); err != nil {
		b.Fatal(err)
	}
	var history, output strings.Builder
	history.WriteString("key,item,score\n")
	for i := range length {
		fmt.Fprintf(&history, "7,v%d,%d\n", 100_000+i, 1_700_000_000+i)
	}
	if cli.Run([]string{"load", "history", "-", "-r", dir, "--data", dir}, strings.NewReader(history.String()), &output, &output) != 0 {
		b.Fatal(&output)
	}
	e, err := engine.Open(engine.Options{Rules: []string{dir}, DataDir: dir})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := e.Close(); err != nil {
			b.Error(err)
		}
	})
	return e
}
