package bloom

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/recod/recod/sources/store"
)

// Update adds some members to a filter. It remembers which generations have them already.
type Update struct {
	filter  *Filter
	members iter.Seq2[string, error]
	applied map[string]bool // the ids of the generations that have the members
	// Unbuilt reports whether the filter had no published generation at the last Apply.
	Unbuilt bool
}

// Update returns an Update that has not been applied yet. Applying it may iterate over the members more than once.
func (f *Filter) Update(members iter.Seq2[string, error]) *Update {
	return &Update{filter: f, members: members, applied: map[string]bool{}}
}

// Apply adds the members to each generation that does not have them yet. If every generation has them, it costs one
// read. A writer calls Apply before it writes the members' keys, and again afterwards.
func (u *Update) Apply(ctx context.Context) error {
	h, _, err := u.filter.readHeader(ctx)
	if err != nil {
		return err
	}
	u.Unbuilt = h.Published == nil
	for _, g := range h.generations() {
		if u.applied[g.ID] {
			continue
		}
		if err := u.addTo(ctx, g); err != nil {
			return err
		}
		u.applied[g.ID] = true
	}
	return nil
}

// addTo adds the members to one generation. A few members share a batch with the node's other updates, and many go by
// themselves.
func (u *Update) addTo(ctx context.Context, g *generation) error {
	var few []string
	for member, err := range u.members {
		if err != nil {
			return err
		}
		few = append(few, member)
		if len(few) > batchMembers {
			break
		}
	}
	if len(few) > batchMembers {
		return u.filter.addAndCount(ctx, g, u.members)
	}
	return u.filter.batcher.submit(ctx, g, few)
}

// addAndCount adds members to a generation, and notes in the header which shards nodes have to fetch.
func (f *Filter) addAndCount(ctx context.Context, g *generation, members iter.Seq2[string, error]) error {
	touched, err := f.add(ctx, g, members)
	if err != nil {
		return err
	}
	// A shard counts as changed even if it had the bits already. The writer that set them may have died before it
	// updated the header.
	return f.changeHeader(ctx, func(h *header) error {
		h.count(g.ID, touched)
		return nil
	})
}

// count records changes to a generation's shards, if the header still has that generation. touched is what add
// returned.
func (h *header) count(id string, touched map[int]bool) {
	for _, g := range h.generations() {
		if g.ID != id {
			continue
		}
		for i, found := range touched {
			if !found {
				g.Changes[i] = lost
			} else if g.Changes[i] != lost {
				g.Changes[i]++
			}
		}
	}
}

// add sets the members' bits in a generation's shards. touched has the number of each shard that a member hashes to,
// and says whether the store still had that shard.
func (f *Filter) add(ctx context.Context, g *generation, members iter.Seq2[string, error]) (touched map[int]bool, err error) {
	additions := map[int]*shard{}
	for member, err := range members {
		if err != nil {
			return nil, err
		}
		i := g.shardOf(member)
		if additions[i] == nil {
			additions[i] = g.newShard()
		}
		additions[i].AddString(member)
	}
	touched = map[int]bool{}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(additions)), shardsPerBatch) {
		err := f.retryOnConflict(ctx, func() (done bool, err error) {
			batch, err = f.merge(ctx, g, batch, additions, touched)
			return len(batch) == 0, err
		})
		if err != nil {
			return nil, err
		}
	}
	return touched, nil
}

// merge tries once to add bits to the shards with the given numbers. It returns the numbers of the shards that another
// writer changed first.
func (f *Filter) merge(ctx context.Context, g *generation, numbers []int, additions map[int]*shard, touched map[int]bool) (again []int, err error) {
	var writes []store.Write
	var written []int
	err = f.readShards(ctx, g, numbers, func(i int, s *shard, stored []byte) {
		touched[i] = s != nil
		if s != nil && !s.BitSet().IsSuperSet(additions[i].BitSet()) {
			s.BitSet().InPlaceUnion(additions[i].BitSet())
			writes = append(writes, store.Write{Op: store.Swap, Key: f.shardKey(g, i), Old: stored, Value: encodeShard(s)})
			written = append(written, i)
		}
	})
	if err != nil {
		return nil, err
	}
	outcomes := f.home.Write(ctx, writes)
	for at, outcome := range outcomes {
		if !outcome.Done {
			again = append(again, written[at])
		}
	}
	return again, store.FirstError(outcomes)
}
