package events

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

const (
	// claimTimeout is how long an event waits for storage to say whether it is a repeat.
	claimTimeout = time.Second
	// tokenVersion starts the value of a claim's key.
	tokenVersion = "1 "
	// recentPerPeriod bounds the memory of RecentIDs. On a node that takes more, storage still covers the whole window.
	recentPerPeriod = 500_000
)

// RecentIDs remembers the events with an id that this node has taken. The zero value is ready to use.
type RecentIDs struct {
	mu sync.Mutex
	// The events are kept by period, so that the older period can be dropped whole.
	current, previous map[uint64]struct{}
	began             time.Time // the start of the current period
}

// has reports whether an event is remembered. If it is not and add is set, it is remembered from now on.
func (r *RecentIDs) has(hash uint64, now time.Time, add bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if age := now.Sub(r.began); age > limit.RepeatWindow || len(r.current) >= recentPerPeriod {
		r.previous = r.current
		if age > 2*limit.RepeatWindow {
			r.previous = nil
		}
		r.current = map[uint64]struct{}{}
		r.began = now
	}
	_, isCurrent := r.current[hash]
	_, isPrevious := r.previous[hash]
	if add && !isPrevious {
		r.current[hash] = struct{}{}
	}
	return isCurrent || isPrevious
}

// claim is an event's right to be counted, which only one of its repeats gets. A nil claim is that of an event with no id.
//
// Nodes agree through a key in storage. If storage fails, each node goes by its own memory, since a count that is
// doubled now and then does less harm than refusing every event.
type claim struct {
	*prepared
	recent *RecentIDs
	hash   uint64
	home   store.Store // nil if the event changes nothing, or no action's store can expire the key
	key    store.Key
}

// identity is a hash that is the same for an event and its repeats, on every node.
type identity [16]byte

// identify hashes an event's params and items as well as its id, so that clients which number their own events do not hide each other's.
func (r *Recorder) identify(p *prepared) identity {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q %q %q", p.Name, p.ID, p.Items)
	for _, param := range r.runner.Plan.Params {
		if v, given, _ := param.Parse(value.Heap, p.Params[param.Name]); given {
			_, _ = fmt.Fprintf(digest, " %s=%#v", param.Name, v.Go(param.Type))
		}
	}
	return identity(digest.Sum(nil))
}

func (r *Recorder) claimOf(p *prepared) *claim {
	if p.ID == "" {
		return nil
	}
	id := r.identify(p)
	c := &claim{prepared: p, recent: r.Recent, hash: binary.LittleEndian.Uint64(id[:])}
	for _, action := range p.planned.Actions {
		if home, declared := r.editors[action.Source].Home(); declared.Expires && len(p.changes) > 0 {
			c.home = home
			c.key = store.Key{Name: declared.OwnKey("event.id", hex.EncodeToString(id[:]))}
			break
		}
	}
	return c
}

// isRepeat reports whether the event is known to have been taken. It asks storage only for an event that changes a list.
// For any other event, take finds that out in time.
func (c *claim) isRepeat(ctx context.Context) bool {
	if c == nil {
		return false
	}
	if c.recent.has(c.hash, c.Now, false) {
		return true
	}
	changesList := slices.ContainsFunc(c.changes, func(change request.Change) bool { return !change.Adds() })
	if c.home == nil || !changesList {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	return store.ReadAll(ctx, c.home, c.key)[0].Found
}

// take takes the claim, and reports whether no repeat of the event had taken it.
func (c *claim) take(ctx context.Context) bool {
	if c == nil {
		return true
	}
	if c.recent.has(c.hash, c.Now, true) {
		return false
	}
	if c.home == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTimeout)
	defer cancel()
	token := []byte(tokenVersion + rand.Text()[:12])
	swap := store.Write{Op: store.Swap, Key: c.key, Value: store.Value{Bytes: token}, TTL: limit.RepeatWindow}
	// A swap can fail although no repeat has the key, as when a migration switches stores. It is then tried once more.
	for range 2 {
		outcome := c.home.Write(ctx, []store.Write{swap})[0]
		if outcome.Done || outcome.Err != nil {
			return true
		}
		// The store may have sent the swap twice, and found the result of its first attempt.
		if held := store.ReadAll(ctx, c.home, c.key)[0]; held.Found {
			return bytes.Equal(held.Bytes, token)
		}
	}
	return true
}

var errClaimUndecided = errors.New("the event's id could be neither written nor found")

// takeAt is like take, for the message at a position of a queue. That message gets the claim at each of its deliveries, so it can
// take the claim before it is stored. A queue can wait, so a store that fails is an error.
func (c *claim) takeAt(ctx context.Context, at counter.Position) (bool, error) {
	if c == nil {
		return true, nil
	}
	token := fmt.Appendf(nil, "%s%x@%d", tokenVersion, at.Stream, at.Offset)
	if c.home == nil {
		ownHash := c.hash ^ value.Hash(string(token))
		if c.recent.has(c.hash, c.Now, true) {
			return c.recent.has(ownHash, c.Now, false), nil
		}
		c.recent.has(ownHash, c.Now, true)
		return true, nil
	}
	swap := store.Write{Op: store.Swap, Key: c.key, Value: store.Value{Bytes: token}, TTL: limit.RepeatWindow}
	outcome := c.home.Write(ctx, []store.Write{swap})[0]
	if outcome.Done && outcome.Err == nil {
		return true, nil
	}
	held := store.ReadAll(ctx, c.home, c.key)[0]
	if !held.Found {
		return false, &Failure{Name: "event_id", Err: cmp.Or(outcome.Err, held.Err, errClaimUndecided)}
	}
	return bytes.Equal(held.Bytes, token), nil
}
