package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// Kind describes the embedded store to recod's rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name:      "embedded",
		Abilities: store.Abilities{Scans: true, SeeksPrefix: true, Lists: true, Transactions: true, Expires: true},
		Options:   []spec.Option{{Name: "path", Is: spec.Path, Doc: "the SQLite database file; by default NAME.db in the data directory"}},
		Default:   configure("embedded", nil),
		Configure: configure,
	}
}

func configure(name string, o spec.Options) *store.Config {
	path := o["path"].Path()
	fileIn := func(dataDir string) string { return cmp.Or(path, filepath.Join(dataDir, name+".db")) }
	return &store.Config{
		Identity: path,
		Dataset:  filepath.Base(fileIn("")), // The directory's path depends on where recod is run from.
		Open:     func(env store.Environment) (store.Store, error) { return openIn(env, name, fileIn(env.DataDir)) },
	}
}

// openIn opens the database at path, and treats a missing file as env.IfMissing says.
func openIn(env store.Environment, name, path string) (store.Store, error) {
	_, err := os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if missing && env.IfMissing == store.Refuse {
		return nil, fmt.Errorf("there is no file %s: check --data. `recod load` and `recod build` create it, "+
			"and `recod serve --create` starts from nothing", path)
	}
	opened, err := Options{
		MustExist:     env.IfMissing == store.Refuse,
		CreateOnWrite: env.IfMissing == store.CreateOnWrite,
		Logger:        env.Logger,
		MaxValueBytes: env.MaxValueBytes,
		Metrics:       env.Metrics,
		Name:          name,
	}.Open(path)
	if err != nil {
		return nil, err
	}
	return opened, nil
}
