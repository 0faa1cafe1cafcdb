package tier

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/recod/recod/sources/store"
)

// minMemoWait is the least time that a Memo waits for a store.
const minMemoWait = 200 * time.Millisecond

var errMemoTimeout = errors.New("the read timed out")

// Memo makes several Readers see the same data, whatever is written while they run. It keeps the first outcome of each read,
// which may be a failure, and gives it to every later read. The Readers must have no caches and no Bloom filters.
//
// The zero Memo is ready to use. A nil Memo keeps nothing.
type Memo struct {
	outcomes sync.Map // an outcome[T] for each key given to Remember
}

type outcome[T any] struct {
	value T
	err   error
}

// Remember returns the outcome that a Memo has for a key. If it has none, Remember calls read and keeps its outcome.
func Remember[T any](m *Memo, key any, read func() (T, error)) (T, error) {
	if m == nil {
		return read()
	}
	kept, ok := m.outcomes.Load(key)
	if !ok {
		value, err := read()
		kept, _ = m.outcomes.LoadOrStore(key, outcome[T]{value, err})
	}
	first := kept.(outcome[T])
	return first.value, first.err
}

// Memo returns the Memo of the Reader's lease, which may be nil.
func (r *Reader) Memo() *Memo { return r.lease.Memo }

// memoStore is a store whose reads go through the Memo of a lease.
type memoStore struct {
	store.Store
	name  string
	lease *Lease
}

type memoKey struct {
	store string
	store.Key
}

// Read implements store.Store.
func (s memoStore) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	var known []store.Answer
	var unread []store.Key
	var positions []int // in keys, of each unread key
	for at, key := range keys {
		if kept, ok := s.lease.Memo.outcomes.Load(memoKey{s.name, key}); ok {
			known = append(known, store.Answer{At: at, Result: kept.(outcome[store.Result]).value})
		} else {
			unread = append(unread, key)
			positions = append(positions, at)
		}
	}
	if known != nil {
		deliver(known)
	}
	if unread == nil {
		return
	}

	var mu sync.Mutex
	answered := make([]bool, len(unread))
	keep := func(answers []store.Answer) {
		mu.Lock()
		defer mu.Unlock()
		var first []store.Answer
		for _, a := range answers {
			if !answered[a.At] {
				answered[a.At] = true
				result, _ := Remember(s.lease.Memo, memoKey{s.name, unread[a.At]}, func() (store.Result, error) { return a.Result, nil })
				first = append(first, store.Answer{At: positions[a.At], Result: result})
			}
		}
		if first != nil {
			deliver(first)
		}
	}
	// A slow read is failed here, before its request gives up on it. Otherwise the first Reader would do without the answer, and
	// a later Reader would get it. A quarter of the time is left for the reads that depend on this one.
	wait := max(time.Until(s.lease.MemoDeadline)*3/4, minMemoWait)
	timer := time.AfterFunc(wait, func() {
		failures := make([]store.Answer, len(unread))
		for at := range failures {
			failures[at] = store.Answer{At: at, Result: store.Result{Err: errMemoTimeout}}
		}
		keep(failures)
	})
	defer timer.Stop()
	s.Store.Read(ctx, unread, keep)
}
