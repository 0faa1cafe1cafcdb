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
	// minSize is above 512 KiB, to which freecache silently raises any smaller size.
	minSize = 1 << 20
	maxSize = 1 << 40
)

// Kind describes the local cache to recod's rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name:      "local",
		Abilities: store.Abilities{Cache: true},
		Options: []spec.Option{
			{Name: "size", Is: spec.Size, Doc: "the memory that the cache may use", Default: "256MiB"},
			{Name: "decoded", Is: spec.Size, Doc: "the part of size that holds decoded values; by default a quarter of size"},
			{Name: "save_every", Is: spec.Duration, Doc: "how often a daemon saves the cache to disk; if set, the daemon also saves the cache when it stops; by default the cache is not saved"},
			{Name: "path", Is: spec.Path, Doc: "the file that the cache is saved in; by default NAME.cache in the data directory"},
		},
		Default:   config{name: "local", size: defaultSize, decoded: defaultSize / 4}.storeConfig(),
		Configure: configure,
	}
}

func configure(name string, o spec.Options) *store.Config {
	c := config{
		name:      name,
		size:      o["size"].Size(minSize, maxSize),
		saveEvery: o["save_every"].Duration(time.Second),
		path:      o["path"].Path(),
	}
	if o["save_every"] == nil {
		o["path"].ReportError("path has no effect, since the cache is never saved", "add save_every: 5m")
	}
	c.decoded = c.size / 4
	if o["decoded"] != nil && c.size > 0 {
		c.decoded = o["decoded"].Size(minSize/4, c.size-minSize/2)
	}
	return c.storeConfig()
}

type config struct {
	name, path string
	// size is the cache's memory in bytes, and decoded is the part of size that goes to the table.
	size, decoded uint64
	saveEvery     time.Duration
}

func (c config) storeConfig() *store.Config {
	return &store.Config{
		Identity:  fmt.Sprintf("%#v", c),
		OpenCache: func(env store.Environment) io.Closer { return open(c, env) },
	}
}
