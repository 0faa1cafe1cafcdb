package catalog

import (
	"cmp"
	"path/filepath"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/sources/embedded"
)

var embeddedKind = plan.StoreKind{
	Name:    "embedded",
	Options: []spec.Option{{Name: "path", Doc: "the database file; by default NAME.db in the data directory"}},
	Default: embeddedConfig{name: "embedded"},
	Configure: func(name string, o spec.Options) plan.StoreConfig {
		return embeddedConfig{name: name, path: o["path"].Path()}
	},
}

type embeddedConfig struct{ name, path string }

func (c embeddedConfig) Identity() string { return c.path }

func (c embeddedConfig) Open(dataDir string) (plan.OpenStore, error) {
	return embedded.Open(cmp.Or(c.path, filepath.Join(dataDir, c.name+".db")))
}
