package embedded

import (
	"path/filepath"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
)

// Kind describes the store to recod's rule loader.
func Kind() plan.StoreKind {
	return plan.StoreKind{
		Name:    "embedded",
		Options: []spec.Option{{Name: "path", Doc: "the database file; by default NAME.db in the data directory"}},
		Default: config{name: "embedded"},
		Configure: func(name string, o spec.Options) plan.StoreConfig {
			return config{name: name, path: o["path"].Path()}
		},
	}
}

type config struct{ name, path string }

func (c config) Open(dataDir string) (plan.OpenStore, error) {
	if c.path == "" {
		return Open(filepath.Join(dataDir, c.name+".db"))
	}
	return Open(c.path)
}
