package catalog

import (
	"context"
	"iter"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/store"
)

// uncreated is an embedded store whose file the first write creates. So a command that is refused
// leaves no empty store behind for a daemon to serve.
type uncreated struct {
	store.Store // answers reads until the file exists
	path        string
	open        func() (embeddedStore, error)
	isOpen      atomic.Bool
}

func newUncreated(path string, open func() (embeddedStore, error)) *uncreated {
	u := &uncreated{Store: store.Supplied(empty{}), path: path}
	u.open = sync.OnceValues(func() (embeddedStore, error) {
		s, err := open()
		u.isOpen.Store(err == nil)
		return s, err
	})
	return u
}

// exists looks each time, since another process may have created the file.
// A file that was opened and then removed must fail, and not read as empty.
func (u *uncreated) exists() bool {
	if u.isOpen.Load() {
		return true
	}
	_, err := os.Stat(u.path)
	return err == nil
}

func (u *uncreated) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	if !u.exists() {
		u.Store.Read(ctx, keys, deliver)
	} else if s, err := u.open(); err != nil {
		store.Failing(err).Read(ctx, keys, deliver)
	} else {
		s.Read(ctx, keys, deliver)
	}
}

func (u *uncreated) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if !u.exists() {
			return
		}
		s, err := u.open()
		if err != nil {
			yield("", err)
			return
		}
		s.Scan(ctx, prefix)(yield)
	}
}

func (u *uncreated) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	s, err := u.open()
	if err != nil {
		return slices.Repeat([]store.Outcome{{Err: err}}, len(writes))
	}
	return s.Write(ctx, writes)
}

// PutAll implements store.Transactor.
func (u *uncreated) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	s, err := u.open()
	if err != nil {
		return err
	}
	return s.PutAll(ctx, writes)
}

func (u *uncreated) Close() error {
	if !u.isOpen.Load() {
		return nil
	}
	s, _ := u.open()
	return s.Close()
}

// empty answers every key as absent.
type empty struct{}

func (empty) Get(_ context.Context, keys []string) []sources.Result {
	return make([]sources.Result, len(keys))
}
