package local

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/value"
)

// BenchmarkFile saves and loads a gibibyte of 2 KiB values.
func BenchmarkFile(b *testing.B) {
	const entries = 1 << 19
	fresh := func() (*Cache, *Space) {
		c := open(config{size: 2 << 30, decoded: 1 << 20}, storetest.Environment(b))
		return c, spaceIn(c, 1, false)
	}
	c, s := fresh()
	cell, file := textCell(strings.Repeat("x", 2<<10)), filepath.Join(b.TempDir(), "local.cache")
	for i := range entries {
		c.Put(s, fmt.Sprint(i), cell, time.Now().UnixMilli())
	}
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			if err := c.save(file); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			empty, _ := fresh()
			if n, err := empty.load(file); n.kept != entries {
				b.Fatal(n, err)
			}
		}
	})
}

// BenchmarkGetPut has every processor read lists of 2 KB from all over a full cache of 1 GiB, and then put new ones,
// each of which evicts another. It fails under its target of 500,000 a second.
func BenchmarkGetPut(b *testing.B) {
	const size, held = 1 << 30, 400_000
	c := open(config{size: size, decoded: 1 << 20}, storetest.Environment(b))
	s := c.Open(Layout{ID: 1, Source: "lists", Schema: value.NewSchema(value.ListType, nil)})
	s.SetRetention(time.Hour, time.Minute)
	ids := make([]string, 170) // Each takes 12 bytes in the cache.
	for i := range ids {
		ids[i] = fmt.Sprintf("%032d", i)
	}
	cell, now := value.Heap.NewCell(value.Value{Ref: value.Heap.Unscored(ids)}), time.Now().UnixMilli()
	var written atomic.Int64
	put := func(*value.Arena) bool { return c.Put(s, strconv.FormatInt(written.Add(1), 10), cell, now) }
	get := func(a *value.Arena) bool {
		a.Reset()
		got, _ := c.Get(a, s, strconv.FormatInt(written.Load()-rand.Int64N(held), 10))
		return got != nil
	}
	for range 2 * held {
		put(nil)
	}
	b.Run("get", func(b *testing.B) { measureRate(b, get) })
	b.Run("put", func(b *testing.B) { measureRate(b, put) })
}

func measureRate(b *testing.B, do func(*value.Arena) bool) {
	b.RunParallel(func(pb *testing.PB) {
		for arena := new(value.Arena); pb.Next(); {
			if !do(arena) {
				b.Error("the cache does not hold the value")
				return
			}
		}
	})
	const long = 500 * time.Millisecond // the first runs only find how many to make
	rate := float64(b.N) / b.Elapsed().Seconds()
	b.ReportMetric(rate, "/s")
	if rate < 500_000 && b.Elapsed() > long {
		b.Errorf("%.0f a second", rate)
	}
}
