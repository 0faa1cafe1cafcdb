package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/store"
)

var embeddedKind = store.Kind{
	Name: "embedded", Scans: true,
	Options: []spec.Option{{Name: "path", Is: spec.Path, Doc: "the database file; by default NAME.db in the data directory"}},
	Default: embeddedConfig{name: "embedded"},
	Configure: func(name string, o spec.Options) store.Config {
		return embeddedConfig{name: name, path: o["path"].Path()}
	},
}

type embeddedConfig struct{ name, path string }

func (c embeddedConfig) Identity() string { return c.path }

// Dataset leaves out the directory, which is spelt by wherever recod is run from.
func (c embeddedConfig) Dataset() (string, []string) { return filepath.Base(c.file("")), nil }

func (c embeddedConfig) file(dataDir string) string {
	return cmp.Or(c.path, filepath.Join(dataDir, c.name+".db"))
}

func (c embeddedConfig) Open(env store.Environment) (io.Closer, error) {
	path := c.file(env.DataDir)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		switch env.IfMissing {
		case store.CreateOnWrite:
			return newUncreated(path, func() (embeddedStore, error) { return c.open(env) }), nil
		case store.Refuse:
			return nil, fmt.Errorf("there is no file %s: check --data. `recod load` and `recod build` create it, "+
				"and `recod serve --create` starts from nothing", path)
		}
	}
	return c.open(env)
}

func (c embeddedConfig) open(env store.Environment) (embeddedStore, error) {
	options := embedded.Options{MustExist: env.IfMissing == store.Refuse, Logger: env.Logger, MaxValueBytes: env.MaxValueBytes}
	db, err := options.Open(c.file(env.DataDir))
	if err != nil {
		return embeddedStore{}, err
	}
	file := filepath.Base(c.file(""))
	release := env.Metrics.Keep(metrics.Label{Name: "server", Value: file})
	return embeddedStore{db, observer{env.Metrics, c.name, file}, release}, nil
}

// embeddedStore is a database as a store.Store.
type embeddedStore struct {
	db *embedded.Store
	observer
	releaseLabel func()
}

func (s embeddedStore) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	began := time.Now()
	s.db.Read(ctx, keys, func(answers []store.Answer) {
		var err error
		for _, a := range answers {
			err = cmp.Or(err, a.Err)
		}
		s.note(ctx, "read", began, err)
		deliver(answers)
		began = time.Now() // of the next piece
	})
}

func (embeddedStore) Fits(store.Key, store.Value) error { return nil }

// PutAll implements store.Transactor.
func (s embeddedStore) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	return s.db.Load(ctx, writes)
}

func (s embeddedStore) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	began := time.Now()
	done, err := s.db.Write(ctx, writes)
	outcomes := make([]store.Outcome, len(writes))
	for i := range outcomes {
		outcomes[i] = store.Outcome{Done: err == nil && done[i], Err: err}
	}
	s.note(ctx, "write", began, err)
	return outcomes
}

func (s embeddedStore) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return s.db.Keys(ctx, prefix.Name)
}

func (s embeddedStore) Close() error {
	s.releaseLabel()
	return s.db.Close()
}
