package tier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/changelog"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/sources/store"
)

// Eraser removes keys of a source so that not even their names are left. Unlike a Writer, it reaches both stores of a
// migration in every phase, and goes on past a store that fails.
type Eraser struct {
	writer *Writer
	// declared is the plan as the rules declare it, with no outputs of builds among its tiers.
	declared *plan.Plan
	// deletedAt is when Delete last returned.
	deletedAt time.Time
	// unknownBuilds is why the outputs of some builds may be missing from the writer's tiers, or nil.
	unknownBuilds error
}

// NewEraser opens the stores that are needed to erase keys of a source.
func NewEraser(p *plan.Plan, s *plan.Source, lease *Lease) (*Eraser, error) {
	e := &Eraser{declared: p}
	p, e.unknownBuilds = lease.withAllOutputs(p, s) // A rollback must not bring a key back.
	var err error
	e.writer, err = openWriter(p, p.Sources[s.Index], lease)
	return e, err
}

// Derived returns the sources that keep, under the same key parts, values that are made from the Eraser's records.
func (e *Eraser) Derived() (all []*plan.Source) {
	for _, derived := range e.writer.derived {
		all = append(all, derived.source)
	}
	return all
}

// Rival is another source whose key template also produces a key.
type Rival struct {
	Source *plan.Source
	// IsAsSpecific is set if the rival's template is a different one, with at least as much fixed text.
	IsAsSpecific bool
}

// Rivals returns the other sources that may own the key with a key part.
func (e *Eraser) Rivals(keyPart string) (rivals []Rival) {
	for _, a := range e.writer.aliases {
		if _, reads := a.keyPartOf(keyPart); reads && a.source.Index != e.writer.source.Index && a.writes.Build == 0 {
			rivals = append(rivals, Rival{e.declared.Sources[a.source.Index], isAsSpecific(a.reads, a.writes)})
		}
	}
	return rivals
}

// Readings returns every key part by which some source reads the keys with these key parts, and so by which a local cache
// may hold them.
func (e *Eraser) Readings(keyParts []string) (all []string) {
	for _, a := range e.writer.aliases {
		all = append(all, keyPartsOf(a.keyPartOf, keyParts)...)
	}
	return all
}

// Search calls visit with the key part of each key, in storage or in a shared cache, whose key part starts with one of
// the prefixes. It may repeat key parts, and visit others. unlisted names the stores that cannot list all their keys.
func (e *Eraser) Search(ctx context.Context, prefixes []string, visit func(keyPart string, stored bool)) (unlisted []string, all error) {
	s := e.writer.source
	search := func(in *store.Declaration, start store.Key, visit func(key string)) {
		all = errors.Join(all, e.inHolders(in, func(holder *store.Declaration, opened store.Store) error {
			complete, err := listKeys(ctx, holder, opened, in.KeyIn(holder, start), prefixes, visit)
			if !complete {
				unlisted = append(unlisted, holder.Name)
			}
			return err
		}))
	}
	for _, tier := range s.Storage {
		if tier.Query.IsSet() {
			continue
		}
		search(tier.Store, tier.Prefix(), func(key string) {
			if keyPart, ok := tier.KeyPartOf(key); ok {
				visit(keyPart, true)
			}
		})
	}
	for _, cache := range s.SharedCaches {
		own := cache.Store.OwnKey(s.Name, "")
		search(cache.Store, store.Key{Name: own + s.Key.Literals[0]}, func(name string) {
			key, isEntry := strings.CutPrefix(name, own)
			if keyPart, ok := s.Key.KeyPartOf(key); ok && isEntry {
				visit(keyPart, false)
			}
		})
	}
	return unlisted, all
}

// listKeys visits at least the keys of a store that begin with start.Name and then one of the prefixes.
func listKeys(ctx context.Context, declared *store.Declaration, in store.Store, start store.Key, prefixes []string, visit func(key string)) (complete bool, _ error) {
	complete = declared.Scans || declared.Lists
	if !declared.Scans && declared.Lists {
		err := in.List(ctx, func(l store.Listing) error {
			if declared.KeyHashing != nil && declared.KeyHashing.IsHash(l.Name) {
				complete = false
			}
			visit(l.Name)
			return nil
		})
		return complete, err
	}
	if !declared.SeeksPrefix && len(prefixes) > 1 { // Each scan reads the whole store, so one must do for all.
		prefixes = []string{commonPrefix(prefixes)}
	}
	for _, prefix := range prefixes {
		for key, err := range in.Scan(ctx, store.Key{Name: start.Name + prefix, Place: start.Place}) {
			if errors.Is(err, store.ErrCannotScan) {
				return false, nil
			}
			if err != nil {
				return true, err
			}
			visit(key)
		}
	}
	return complete, nil
}

func commonPrefix(texts []string) string {
	common := texts[0]
	for _, text := range texts {
		for !strings.HasPrefix(text, common) {
			_, size := utf8.DecodeLastRuneInString(common)
			common = common[:len(common)-size]
		}
	}
	return common
}

// inHolders calls do for each store that holds the data of a declared store, and returns all the errors.
func (e *Eraser) inHolders(declared *store.Declaration, do func(holder *store.Declaration, opened store.Store) error) (all error) {
	for _, holder := range declared.Holders() {
		opened, err := e.writer.lease.Store(holder) // A traced store would hide a Purger.
		if err != nil {
			all = errors.Join(all, err)
		} else if err := do(holder, opened); err != nil {
			all = errors.Join(all, fmt.Errorf("store %s: %w", holder.Name, err))
		}
	}
	return all
}

// Delete removes keys from storage, and leaves tombstones in the shared caches. It returns how many keys each store had,
// by the store's name. isErased chooses the key parts that no change log may keep, which include those that an earlier attempt deleted.
func (e *Eraser) Delete(ctx context.Context, keyParts []string, isErased func(keyPart string) bool) (deleted map[string]int, all error) {
	deleted = map[string]int{}
	changedIndexed := false
	for _, tier := range e.writer.source.Storage {
		deleteIn := func(holder *store.Declaration, opened store.Store) error {
			count, err := deleteKeys(ctx, opened, keysInHolder(tier.Store, holder, keysIn(tier, keyParts)))
			deleted[holder.Name] += count
			if e.writer.plan.IsIndexed(tier) && (count > 0 || err != nil) { // A delete that failed may have been applied.
				changedIndexed = true
			}
			return err
		}
		// A migration's own delete comes first, so that no copy that is under way brings a key back.
		if tier.Store.Parts != nil {
			if err := deleteIn(tier.Store, e.writer.stores[tier.Store]); err != nil {
				all = errors.Join(all, fmt.Errorf("store %s: %w", tier.Store.Name, err))
			}
		}
		if !tier.Query.IsSet() {
			all = errors.Join(all, e.inHolders(tier.Store, deleteIn))
		}
		for chunk := range slices.Chunk(keyParts, chunkKeys) {
			e.writer.clearCaches(ctx, tier, chunk)
		}
	}
	e.deletedAt = time.Now()
	// A change log must not keep the names, so it is reset. That makes every node rebuild, so it is done only if it is needed.
	all = errors.Join(all, e.writer.updateLogs(ctx, func(ctx context.Context, log *changelog.Log) error {
		if changedIndexed || log.MayName(ctx, isErased) {
			return log.Reset(ctx)
		}
		return nil
	}))
	return deleted, errors.Join(all, e.unknownBuilds, e.writer.cacheFailures())
}

func keysInHolder(declared, holder *store.Declaration, keys []store.Key) []store.Key {
	if holder == declared {
		return keys
	}
	moved := make([]store.Key, len(keys))
	for i, key := range keys {
		moved[i] = declared.KeyIn(holder, key)
	}
	return moved
}

// deleteKeys deletes keys from one store, and returns how many of them it had.
func deleteKeys(ctx context.Context, from store.Store, keys []store.Key) (count int, _ error) {
	for chunk := range slices.Chunk(keys, chunkKeys) {
		outcomes := from.Write(ctx, store.Deletes(chunk))
		count += len(chunk) - len(notDone(chunk, outcomes))
		if err := store.FirstError(outcomes); err != nil {
			return count, err
		}
	}
	return count, nil
}

// RemoveTombstones removes what Delete has left under the keys, in shared caches and in replicated stores. A tombstone stops
// a late fill from bringing back the old value. So RemoveTombstones first waits until no such fill can still be written.
// cachedOnly are further key parts to remove from the shared caches alone.
func (e *Eraser) RemoveTombstones(ctx context.Context, deleted, cachedOnly []string) (all error) {
	purge := func(declared *store.Declaration, keys []store.Key) {
		if len(keys) == 0 {
			return
		}
		select {
		case <-time.After(time.Until(e.deletedAt.Add(fillWithin + fillTransit))):
		case <-ctx.Done():
		}
		all = errors.Join(all, e.inHolders(declared, func(holder *store.Declaration, opened store.Store) error {
			return store.Purge(ctx, opened, keysInHolder(declared, holder, keys))
		}))
	}
	for _, tier := range e.writer.source.Storage {
		if tier.Store.Config != nil && tier.Store.Config.Replicated {
			purge(tier.Store, keysIn(tier, deleted))
		}
	}
	for _, a := range e.writer.aliases {
		for _, cache := range a.source.SharedCaches {
			var keys []store.Key
			for _, keyPart := range keyPartsOf(a.keyPartOf, slices.Concat(deleted, cachedOnly)) {
				keys = append(keys, cacheKey(cache.Store, a.source, keyPart))
			}
			purge(cache.Store, keys)
		}
	}
	return all
}

// fillTransit is how long a fill that was sent in time is given to reach its cache.
const fillTransit = 500 * time.Millisecond

// DropPending discards this process's unwritten sums for the chosen keys of the named source.
func (l *Lease) DropPending(sourceName string, chosen func(keyPart string) bool) {
	for _, r := range l.pool.readers.list() {
		if s, err := r.plan.Source(sourceName); err == nil && s.Stored() {
			r.DropPending(s, chosen)
		}
	}
}

// ForgetIndexed removes from this process's vector indexes the items that read erased keys of the named source.
func (l *Lease) ForgetIndexed(sourceName string, keyParts []string) {
	for _, r := range l.pool.readers.list() {
		erased, err := r.plan.Source(sourceName)
		if err != nil {
			continue
		}
		for _, x := range r.plan.Indexes {
			if ids := r.itemsReading(x, erased, keyParts); len(ids) > 0 {
				r.Index(x).Forget(ids)
			}
		}
	}
}

// itemsReading returns the ids of the items for which an index reads some keys of a source.
func (r *Reader) itemsReading(x *plan.VectorIndex, s *plan.Source, keyParts []string) (ids []string) {
	for _, record := range x.Records {
		for _, keyPart := range keyParts {
			ids = append(ids, r.sources[record.Source.Index].keyPartsReading(s, keyPart)...)
		}
	}
	return ids
}

// ForgetCached drops key parts from this process's local caches, whatever their sources, and from the files in which a
// plan's local caches are saved. listed and more are as for local.Cache.Forget.
func (l *Lease) ForgetCached(p *plan.Plan, listed map[string]bool, more func(keyPart string) bool) (all error) {
	// No read that is under way may be cached afterwards.
	for i := range l.pool.writeTracker {
		stripe := &l.pool.writeTracker[i]
		stripe.mu.Lock()
		stripe.writes.Add(1)
		stripe.mu.Unlock()
	}
	caches := map[*local.Cache]bool{}
	for _, r := range l.pool.readers.list() { // Rules that a reload has replaced may still save a cache of their own.
		for _, cache := range r.localCaches() {
			caches[cache.Cache] = true
		}
	}
	for _, declared := range p.Stores {
		if declared.Cache {
			cache, err := l.localCache(declared)
			if err != nil {
				return err
			}
			caches[cache] = true
		}
	}
	for cache := range caches {
		all = errors.Join(all, cache.Forget(listed, more))
	}
	return all
}
