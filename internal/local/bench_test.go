package local

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/store/storetest"
	"github.com/recod/recod/internal/value"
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

// BenchmarkGetPut goes round a gibibyte of 2 KiB values, on one goroutine. It fails under its target of 500,000 a second.
func BenchmarkGetPut(b *testing.B) {
	const entries = 1 << 19
	c := open(config{size: 2 << 30, decoded: 1 << 20}, storetest.Environment(b))
	s, cell, now := spaceIn(c, 1, false), textCell(strings.Repeat("x", 2<<10)), time.Now().UnixMilli()
	var arena value.Arena
	put := func(key string) bool { return c.Put(s, key, cell, now) }
	get := func(key string) bool {
		arena.Reset()
		got, _ := c.Get(&arena, s, key)
		return got != nil
	}
	keys := make([]string, entries)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
		put(keys[i])
	}
	for name, do := range map[string]func(string) bool{"get": get, "put": put} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if !do(keys[i*7919%entries]) {
					b.Fatal("the cache does not hold the value")
				}
			}
			rate := float64(b.N) / b.Elapsed().Seconds()
			if b.ReportMetric(rate, "/s"); rate < 500_000 {
				b.Errorf("%.0f a second", rate)
			}
		})
	}
}
