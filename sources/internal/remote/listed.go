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

// Listed describes a store whose list of servers is kept in a ZooKeeper node.
type Listed struct {
	Name        string         // the store's name in the rules
	Node        zookeeper.Node // the node that holds the list
	DefaultPort int            // the port of an address that has none
	// Open opens the store on the given servers, or returns why the store cannot use them.
	Open func(addresses []string) (store.Store, error)
}

// Follow returns a store that watches the list of servers, and reopens itself whenever the list changes.
func (l Listed) Follow(env store.Environment) store.Store {
	s := &listedStore{Listed: l, env: env}
	s.follower = zookeeper.Follow(l.Node, l.Name, env, func(_ *zookeeper.Session, list []byte) error {
		return zookeeper.Refusal(s.applyList(list))
	})
	// Only a daemon falls back on the saved list. A command should fail rather than write to servers that may have been
	// replaced.
	if env.Serving {
		s.restoreOnce = sync.OnceFunc(s.restoreSavedList)
	}
	return s
}

// listedStore passes each call to the store that is open on the current list of servers.
type listedStore struct {
	Listed
	env      store.Environment
	follower *zookeeper.Follower
	// restoreOnce runs restoreSavedList the first time that it is called. It is nil outside a daemon.
	restoreOnce func()
	closing     sync.WaitGroup // replaced stores that are still being closed

	mu      sync.Mutex
	current *openedStore // nil until a usable list is known
}

// openedStore is the store that was opened on one list of servers.
type openedStore struct {
	store.Store
	addresses []string
	users     sync.WaitGroup // the calls in progress, which close waits for
}

// applyList switches to the servers that the ZooKeeper node lists. If the list is unusable, the current servers stay.
func (s *listedStore) applyList(list []byte) error {
	addresses, err := parseAddresses(strings.TrimPrefix(string(list), "\ufeff"), s.DefaultPort)
	err = cmp.Or(err, checkDistinct(addresses))
	if list == nil {
		err = errors.New("it is empty, or does not exist")
	} else if err == nil {
		s.mu.Lock()
		err = s.switchTo(addresses)
		s.mu.Unlock()
	}
	if err != nil {
		err = fmt.Errorf("ZooKeeper's node %s has no usable list of servers: %w", s.Node.Path, err)
		s.env.Logger.Error("a store's server list in ZooKeeper is unusable; keeping the current servers", "store", s.Name, "error", err)
		return err
	}
	if err := s.saveList(addresses); err != nil {
		s.env.Logger.Warn("a store's server list cannot be saved, so this node needs ZooKeeper to start", "store", s.Name, "error", err)
	}
	return nil
}

// switchTo opens the store on addresses, and closes the previous store in the background. The caller holds mu.
func (s *listedStore) switchTo(addresses []string) error {
	old := s.current
	if old != nil && slices.Equal(old.addresses, addresses) {
		return nil
	}
	opened, err := s.Open(addresses)
	if err != nil {
		return err
	}
	s.current = &openedStore{Store: opened, addresses: addresses}
	if old != nil {
		s.env.Logger.Info("a store has new servers", "store", s.Name, "servers", strings.Join(addresses, ","))
		s.closing.Go(func() { _ = old.close() }) // closing only drops connections, so an error loses no data
	}
	return nil
}

func (o *openedStore) close() error {
	o.users.Wait()
	return o.Close()
}

// savedList is the file that keeps the last usable list of servers, so that a daemon can start while ZooKeeper is down.
// docs/formats.md specifies the file.
type savedList struct {
	Version int      `json:"version"`
	Path    string   `json:"path"`
	Servers []string `json:"servers"`
}

const savedListVersion = 1

func (s *listedStore) savedListPath() string {
	return filepath.Join(s.env.DataDir, s.Name+".servers.json")
}

// saveList replaces the savedList file. Only a daemon keeps that file.
func (s *listedStore) saveList(addresses []string) error {
	if !s.env.Serving {
		return nil
	}
	data, _ := json.Marshal(savedList{Version: savedListVersion, Path: s.Node.Path, Servers: addresses})
	if err := os.MkdirAll(s.env.DataDir, 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(s.savedListPath()+".part", data, 0o600); err != nil {
		return err
	}
	return os.Rename(s.savedListPath()+".part", s.savedListPath())
}

// restoreSavedList opens the store on the saved list of servers, unless ZooKeeper has already given a usable list.
func (s *listedStore) restoreSavedList() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		return
	}
	var saved savedList
	data, _ := os.ReadFile(s.savedListPath())
	if err := json.Unmarshal(data, &saved); err != nil { // a missing file fails here too
		return
	}
	if saved.Version != savedListVersion || saved.Path != s.Node.Path || len(saved.Servers) == 0 {
		return
	}
	if err := s.switchTo(saved.Servers); err == nil {
		s.env.Logger.Warn("a store is starting with its last saved server list", "store", s.Name, "servers", strings.Join(saved.Servers, ","))
	}
}

// withCurrent calls do with the current store, and keeps that store open until do returns. It first waits for the first
// attempt to read the list. If no servers are known, do gets a store whose calls all fail.
func (s *listedStore) withCurrent(ctx context.Context, do func(store.Store)) {
	select {
	case <-s.follower.FirstAttemptDone:
		if s.restoreOnce != nil {
			s.restoreOnce()
		}
	case <-ctx.Done():
	}
	s.mu.Lock()
	current := s.current
	if current != nil {
		current.users.Add(1)
		defer current.users.Done()
	}
	s.mu.Unlock()
	if current == nil {
		do(store.Failing(fmt.Errorf("its servers are not known: %w", cmp.Or(s.follower.Err(), ctx.Err()))))
		return
	}
	do(current.Store)
}

func (s *listedStore) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	s.withCurrent(ctx, func(current store.Store) { current.Read(ctx, keys, deliver) })
}

func (s *listedStore) Write(ctx context.Context, writes []store.Write) (outcomes []store.Outcome) {
	s.withCurrent(ctx, func(current store.Store) { outcomes = current.Write(ctx, writes) })
	return outcomes
}

func (s *listedStore) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		s.withCurrent(ctx, func(current store.Store) { current.Scan(ctx, prefix)(yield) })
	}
}

func (s *listedStore) List(ctx context.Context, visit func(store.Listing) error) (err error) {
	s.withCurrent(ctx, func(current store.Store) { err = current.List(ctx, visit) })
	return err
}

func (s *listedStore) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) (err error) {
	s.withCurrent(ctx, func(current store.Store) { err = current.PutAll(ctx, writes) })
	return err
}

func (s *listedStore) Purge(ctx context.Context, keys []store.Key) (err error) {
	s.withCurrent(ctx, func(current store.Store) { err = store.Purge(ctx, current, keys) })
	return err
}

func (s *listedStore) Fits(key store.Key, v store.Value) (err error) {
	s.withCurrent(context.Background(), func(current store.Store) { err = current.Fits(key, v) })
	return err
}

func (s *listedStore) Warm(ctx context.Context) (err error) {
	s.withCurrent(ctx, func(current store.Store) { err = current.Warm(ctx) })
	return err
}

func (s *listedStore) Epoch(ctx context.Context) (epoch string, err error) {
	s.withCurrent(ctx, func(current store.Store) { epoch, err = current.Epoch(ctx) })
	return epoch, err
}

func (s *listedStore) OnEachServer(ctx context.Context, name string) (keys []store.Key) {
	s.withCurrent(ctx, func(current store.Store) { keys = current.OnEachServer(ctx, name) })
	return keys
}

func (s *listedStore) Close() error {
	s.follower.Close()
	s.closing.Wait()
	if s.current == nil {
		return nil
	}
	return s.current.close()
}
