package bench

import (
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/redis"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/value"
)

// counterSite is the site of rules/counters.yaml, with storage that the benchmark can read by itself.
type counterSite struct {
	*site
	kind    store.Kind
	options string // of the storage, in YAML
}

func onEmbedded(t testing.TB) *counterSite {
	s := newSite(t, os.DirFS("rules"), "counters.yaml")
	return &counterSite{s, embedded.Kind(), fmt.Sprintf("path: %q", s.data+"/storage.db")}
}

func onRedis(t testing.TB) *counterSite {
	s := newSite(t, os.DirFS("rules"), "counters.yaml")
	options := fmt.Sprintf("servers: %q", testservers.For(t, testservers.Redis).Address)
	s.edit("counters.yaml", "type: embedded", "type: redis, "+options)
	return &counterSite{s, redis.Kind(), options + ", timeout: 1m"}
}

var (
	countList  = value.NewCounterList(value.Forever, math.MaxInt32)
	countField = value.NewSchema(value.RecordType, []value.Field{{Name: "shown", Type: value.NumberType, HalfLife: value.Forever}})
)

// stored reads keys from storage, and not through a daemon, which would add the sums that it has not written.
func (s *counterSite) stored(schema *value.Schema, names []string) []*value.Cell {
	keys := make([]store.Key, len(names))
	for i, name := range names {
		keys[i].Name = name
	}
	cells := make([]*value.Cell, len(keys))
	for i, result := range store.ReadAll(s.t.Context(), storetest.Open(s.t, s.kind, "%s", s.options), keys...) {
		must(s.t, result.Err)
		cells[i] = schema.Absent
		if result.Found {
			var err error
			cells[i], err = native.Decode(schema, result.Bytes)
			must(s.t, err)
		}
	}
	return cells
}

// countsIn returns the counts of a list by id, as whole numbers.
func countsIn(list *value.Cell) map[string]int {
	counts := map[string]int{}
	for _, e := range list.List().Entries() {
		counts[e.ID] = int(math.Round(e.Score))
	}
	return counts
}
