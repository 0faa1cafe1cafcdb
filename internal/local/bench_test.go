package local

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/store/storetest"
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
