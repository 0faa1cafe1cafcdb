package local

import (
	"fmt"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/store"
)

const (
	defaultSize = 256 << 20
	leastSize   = 1 << 20 // freecache raises anything under 512 KiB without a word
	mostSize    = 1 << 40
)

// Kind describes the store to recod's rule loader.
func Kind() plan.StoreKind {
	return plan.StoreKind{
		Name:  "local",
		Cache: true,
		Options: []spec.Option{
			{Name: "size", Is: spec.Size, Doc: "the memory that the cache may use", Default: "256MiB"},
			{Name: "decoded", Is: spec.Size, Doc: "the part of size that holds decoded values; by default a quarter"},
		},
		Default: config{size: defaultSize, decoded: defaultSize / 4},
		Configure: func(_ string, o spec.Options) plan.StoreConfig {
			c := config{size: o["size"].Size(leastSize, mostSize)}
			c.decoded = c.size / 4
			if o["decoded"] != nil && c.size > 0 {
				c.decoded = o["decoded"].Size(leastSize/4, c.size-leastSize/2)
			}
			return c
		},
	}
}

type config struct{ size, decoded uint64 }

func (c config) Identity() string { return fmt.Sprint(c.size, c.decoded) }

func (c config) Open(store.Environment) (plan.OpenStore, error) {
	return newCache(int(c.size-c.decoded), int(c.decoded)), nil
}
