package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

// Listed is a store whose servers are listed in ZooKeeper.
type Listed struct {
	Name        string
	Node        zookeeper.Node
	DefaultPort int
	// Open opens the store on some servers, or says why they will not do.
	Open func(addresses []string) (store.Store, error)
}

// Follow returns the store, which is opened anew whenever the list changes.
func (l Listed) Follow(env store.Environment) store.Store {
	f := &following{Listed: l, env: env}
	f.follower = zookeeper.Follow(l.Node, l.Name, env, func(_ *zookeeper.Session, list []byte) error {
		return zookeeper.Refusal(f.take(list))
	})
	if env.Serving { // a command would rather fail than write to servers that may have been replaced
		f.recall = sync.OnceFunc(f.recallList)
	}
	return f
}

type following struct {
	Listed
	env      store.Environment
	follower *zookeeper.Follower
	recall   func()
	closing  sync.WaitGroup

	mu      sync.Mutex
	current *opened
}

// opened is the store on one list.
type opened struct {
	store.Store
	addresses []string
	users     sync.WaitGroup
}

// take puts a list in force. One that will not do leaves the last.
func (f *following) take(list []byte) error {
	addresses, err := parseAddresses(strings.TrimPrefix(string(list), "\ufeff"), f.DefaultPort)
	err = cmp.Or(err, checkDistinct(addresses))
	if list == nil {
		err = errors.New("it is empty, or does not exist")
	} else if err == nil {
		f.mu.Lock()
		err = f.use(addresses)
		f.mu.Unlock()
	}
	if err != nil {
		err = fmt.Errorf("ZooKeeper's node %s has no usable list of servers: %w", f.Node.Path, err)
		f.env.Logger.Error("a store's servers stay as they are", "store", f.Name, "error", err)
		return err
	}
	if err := f.saveList(addresses); err != nil {
		f.env.Logger.Warn("a store's servers cannot be saved, so this node needs ZooKeeper to start", "store", f.Name, "error", err)
	}
	return nil
}

func (f *following) use(addresses []string) error {
	old := f.current
	if old != nil && slices.Equal(old.addresses, addresses) {
		return nil
	}
	s, err := f.Open(addresses)
	if err != nil {
		return err
	}
	f.current = &opened{Store: s, addresses: addresses}
	if old != nil {
		f.env.Logger.Info("a store has new servers", "store", f.Name, "servers", strings.Join(addresses, ","))
		f.closing.Go(func() { _ = old.close() }) // which only hangs up
	}
	return nil
}

func (o *opened) close() error {
	o.users.Wait()
	return o.Close()
}

// savedList is the last list, for a node that starts while ZooKeeper is down. docs/formats.md specifies it.
type savedList struct {
	Version int      `json:"version"`
	Path    string   `json:"path"`
	Servers []string `json:"servers"`
}

const savedListVersion = 1

func (f *following) file() string { return filepath.Join(f.env.DataDir, f.Name+".servers.json") }

func (f *following) saveList(addresses []string) error {
	if !f.env.Serving {
		return nil
	}
	data, _ := json.Marshal(savedList{savedListVersion, f.Node.Path, addresses})
	if err := os.MkdirAll(f.env.DataDir, 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(f.file()+".part", data, 0o600); err != nil {
		return err
	}
	return os.Rename(f.file()+".part", f.file())
}

func (f *following) recallList() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		return
	}
	var saved savedList
	data, _ := os.ReadFile(f.file())
	if json.Unmarshal(data, &saved) == nil && saved.Version == savedListVersion && saved.Path == f.Node.Path &&
		len(saved.Servers) > 0 && f.use(saved.Servers) == nil {
		f.env.Logger.Warn("a store starts with the servers that it last had", "store", f.Name, "servers", strings.Join(saved.Servers, ","))
	}
}

// with calls do with the store on the present list or, if there is none, one that fails.
func (f *following) with(ctx context.Context, do func(store.Store)) {
	select {
	case <-f.follower.Tried:
		if f.recall != nil {
			f.recall()
		}
	case <-ctx.Done():
	}
	f.mu.Lock()
	current := f.current
	if current != nil {
		current.users.Add(1)
		defer current.users.Done()
	}
	f.mu.Unlock()
	if current == nil {
		do(store.Failing(fmt.Errorf("its servers are not known: %w", cmp.Or(f.follower.Trouble(), ctx.Err()))))
		return
	}
	do(current.Store)
}

func (f *following) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	f.with(ctx, func(s store.Store) { s.Read(ctx, keys, deliver) })
}

func (f *following) Write(ctx context.Context, writes []store.Write) (outcomes []store.Outcome) {
	f.with(ctx, func(s store.Store) { outcomes = s.Write(ctx, writes) })
	return outcomes
}

func (f *following) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		f.with(ctx, func(s store.Store) { s.Scan(ctx, prefix)(yield) })
	}
}

func (f *following) List(ctx context.Context, visit func(store.Listing) error) (err error) {
	f.with(ctx, func(s store.Store) { err = s.List(ctx, visit) })
	return err
}

func (f *following) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) (err error) {
	f.with(ctx, func(s store.Store) { err = s.PutAll(ctx, writes) })
	return err
}

func (f *following) Fits(key store.Key, v store.Value) (err error) {
	f.with(context.Background(), func(s store.Store) { err = s.Fits(key, v) })
	return err
}

func (f *following) Warm(ctx context.Context) (err error) {
	f.with(ctx, func(s store.Store) { err = s.Warm(ctx) })
	return err
}

func (f *following) Epoch(ctx context.Context) (epoch string, err error) {
	f.with(ctx, func(s store.Store) { epoch, err = s.Epoch(ctx) })
	return epoch, err
}

func (f *following) OnEachServer(ctx context.Context, name string) (keys []store.Key) {
	f.with(ctx, func(s store.Store) { keys = s.OnEachServer(ctx, name) })
	return keys
}

func (f *following) Close() error {
	f.follower.Close()
	f.closing.Wait()
	if f.current == nil {
		return nil
	}
	return f.current.close()
}
