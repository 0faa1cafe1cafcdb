package bloom

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	classic "github.com/bits-and-blooms/bloom/v3"
	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/sources/store"
)

const (
	// shardBits is the largest shard: 128 KiB fits any store's limit on a value, and is cheap to fetch for one new key.
	shardBits      = 128 << 10 * 8
	shardsPerBatch = 16
	maxHashes      = 64 // the lowest error_rate needs 21
)

// shard is an independent Bloom filter for the members that hash to it.
type shard = classic.BloomFilter

func (f *Filter) newGeneration(epoch string) *generation {
	total, hashes := classic.EstimateParameters(uint(f.Capacity), f.ErrorRate)
	shards := (total + shardBits - 1) / shardBits
	g := &generation{
		ID: rand.Text()[:12], Began: time.Now().UTC(), Epoch: epoch,
		Bits: (total + shards - 1) / shards, Hashes: hashes, Changes: make([]int64, shards),
	}
	for _, tier := range f.Tiers() {
		g.Covers = append(g.Covers, tier.Address())
	}
	return g
}

func (g *generation) shardOf(member string) int {
	return int(xxhash.Sum64String(member) % uint64(len(g.Changes)))
}

func (g *generation) newShard() *shard { return classic.New(g.Bits, g.Hashes) }

// shards returns the numbers of all the shards.
func (g *generation) shards() []int {
	all := make([]int, len(g.Changes))
	for i := range all {
		all[i] = i
	}
	return all
}

func (f *Filter) shardKey(g *generation, i int) store.Key {
	return f.key(fmt.Sprintf("%s:%d", g.ID, i))
}

// encodeShard returns a shard's stored form: a version byte, a CRC-32 of the rest, and the library's encoding.
func encodeShard(s *shard) store.Value {
	body, _ := s.MarshalBinary() // Writing to memory cannot fail.
	data := binary.LittleEndian.AppendUint32([]byte{formatVersion}, crc32.ChecksumIEEE(body))
	return store.Value{Bytes: append(data, body...)}
}

// decodeShard decodes a stored shard. It returns nil if the shard is missing or damaged.
func (g *generation) decodeShard(data []byte) *shard {
	if len(data) < 5 || data[0] != formatVersion || binary.LittleEndian.Uint32(data[1:]) != crc32.ChecksumIEEE(data[5:]) {
		return nil
	}
	// The sizes are checked first, because the library would allocate as many bits as the data claims to have.
	sizes, _ := binary.Append(nil, binary.BigEndian, []uint64{uint64(g.Bits), uint64(g.Hashes), uint64(g.Bits)})
	s := &shard{}
	body := data[5:]
	if !bytes.HasPrefix(body, sizes) || uint(len(body)-len(sizes)) != (g.Bits+63)/64*8 || s.UnmarshalBinary(body) != nil {
		return nil
	}
	return s
}

// readShards reads the shards with the given numbers, and calls see with each one and its stored bytes. A lost shard is
// nil.
func (f *Filter) readShards(ctx context.Context, g *generation, numbers []int, see func(i int, s *shard, stored []byte)) error {
	for batch := range slices.Chunk(numbers, shardsPerBatch) {
		keys := make([]store.Key, len(batch))
		for at, i := range batch {
			keys[at] = f.shardKey(g, i)
		}
		for at, result := range store.ReadAll(ctx, f.home, keys...) {
			if result.Err != nil {
				return fmt.Errorf("reading the filter %s from %s: %w", f.Name, f.Store.Name, result.Err)
			}
			if i := batch[at]; g.Changes[i] == lost {
				see(i, nil, nil)
			} else {
				see(i, g.decodeShard(result.Bytes), result.Bytes)
			}
		}
	}
	return nil
}

// writeShards makes the same write to every shard of a generation.
func (f *Filter) writeShards(ctx context.Context, g *generation, op store.Op, v store.Value) error {
	for batch := range slices.Chunk(g.shards(), shardsPerBatch) {
		writes := make([]store.Write, len(batch))
		for at, i := range batch {
			writes[at] = store.Write{Op: op, Key: f.shardKey(g, i), Value: v}
		}
		if err := store.FirstError(f.home.Write(ctx, writes)); err != nil {
			return err
		}
	}
	return nil
}
