package local

import (
	"fmt"
	"io"
	"time"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

const (
	defaultSize = 256 << 20
	leastSize   = 1 << 20 // freecache raises anything under 512 KiB without a word
	mostSize    = 1 << 40
)

// Kind describes the store to recod's rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name:      "local",
		Abilities: store.Abilities{Cache: true},
		Options: []spec.Option{
			{Name: "size", Is: spec.Size, Doc: "the memory that the cache may use", Default: "256MiB"},
			{Name: "decoded", Is: spec.Size, Doc: "the part of size that holds decoded values; by default a quarter"},
			{Name: "save_every", Is: spec.Duration, Doc: "how often a daemon saves the cache to disk, as it then does when it stops; by default never"},
			{Name: "path", Is: spec.Path, Doc: "the file that it is saved in; by default NAME.cache in the data directory"},
		},
		Default: config{name: "local", size: defaultSize, decoded: defaultSize / 4}.describe(),
		Configure: func(name string, o spec.Options) *store.Config {
			c := config{name: name, size: o["size"].Size(leastSize, mostSize), saveEvery: o["save_every"].Duration(time.Second), path: o["path"].Path()}
			if o["save_every"] == nil {
				o["path"].Mistake("the cache is never saved, so it has no file", "add save_every: 5m")
			}
			c.decoded = c.size / 4
			if o["decoded"] != nil && c.size > 0 {
				c.decoded = o["decoded"].Size(leastSize/4, c.size-leastSize/2)
			}
			return c.describe()
		},
	}
}

type config struct {
	name, path    string
	size, decoded uint64
	saveEvery     time.Duration
}

func (c config) describe() *store.Config {
	return &store.Config{
		Identity:  fmt.Sprintf("%#v", c),
		OpenCache: func(env store.Environment) io.Closer { return open(c, env) },
	}
}
