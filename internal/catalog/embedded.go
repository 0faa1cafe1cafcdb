package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/recod/recod/internal/embedded"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/store"
)

var embeddedKind = plan.StoreKind{
	Name: "embedded", Scans: true,
	Options: []spec.Option{{Name: "path", Is: spec.Path, Doc: "the database file; by default NAME.db in the data directory"}},
	Default: embeddedConfig{name: "embedded"},
	Configure: func(name string, o spec.Options) plan.StoreConfig {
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

func (c embeddedConfig) Open(env store.Environment) (plan.OpenStore, error) {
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
	db, err := embedded.Open(c.file(env.DataDir))
	return embeddedStore{store.Supplied(db), db, observer{env.Metrics, c.name, filepath.Base(c.file(""))}}, err
}

// embeddedStore can do all that a supplied store can, and be written and scanned too.
type embeddedStore struct {
	store.Store
	db *embedded.Store
	observer
}

func (s embeddedStore) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	began := time.Now()
	answers := store.Get(ctx, s.db, keys)
	var err error
	for _, a := range answers {
		err = cmp.Or(err, a.Err)
	}
	s.note(ctx, "read", began, err)
	deliver(answers)
}

// PutAll implements store.Transactor.
func (s embeddedStore) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	return s.db.Put(ctx, func(yield func(store.Pair, error) bool) {
		for w, err := range writes {
			if !yield(store.Pair{Key: w.Name, Value: w.Bytes}, err) {
				return
			}
		}
	})
}

// Write makes one transaction of all its writes of each kind, since each costs a sync of the disk.
func (s embeddedStore) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	began := time.Now()
	var puts []store.Write
	var swaps []embedded.Swap
	var deletes []string
	for _, w := range writes {
		switch w.Op {
		case store.Put:
			puts = append(puts, w)
		case store.Swap:
			swaps = append(swaps, embedded.Swap{Key: w.Name, Old: w.Old, Value: w.Bytes})
		case store.Delete:
			deletes = append(deletes, w.Name)
		}
	}
	var putErr, swapErr, deleteErr error
	var swapped, deleted []bool
	if puts != nil {
		putErr = s.PutAll(ctx, func(yield func(store.Write, error) bool) {
			for _, w := range puts {
				if !yield(w, nil) {
					return
				}
			}
		})
	}
	if swaps != nil {
		swapped, swapErr = s.db.SwapAll(ctx, swaps)
	}
	if deletes != nil {
		deleted, deleteErr = s.db.Delete(ctx, deletes)
	}
	outcomes := make([]store.Outcome, len(writes))
	for i, w := range writes {
		switch o := &outcomes[i]; w.Op {
		case store.Put:
			o.Done, o.Err = putErr == nil, putErr
		case store.Swap:
			o.Done, o.Err, swapped = swapped[0], swapErr, swapped[1:]
		case store.Delete:
			o.Done, o.Err, deleted = deleted[0], deleteErr, deleted[1:]
		}
	}
	s.note(ctx, "write", began, store.FirstError(outcomes))
	return outcomes
}

func (s embeddedStore) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return s.db.Keys(ctx, prefix.Name)
}

func (s embeddedStore) Close() error { return s.db.Close() }
