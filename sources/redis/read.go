package redis

import (
	"context"
	"strconv"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

const keysPerRead = 2_000

// Read implements store.Store. It pipelines one command for each key, because MGET would report a key of the wrong type
// as a miss.
func (d *database) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	remote.ReadBatch(ctx, remote.Batch[store.Key, store.Result]{
		Guard: d.guard, Operation: remote.Read, Items: keys, PerCall: keysPerRead, Server: d.serverOf,
		Call: func(ctx context.Context, _ string, keys []store.Key) ([]store.Result, error) {
			commands, err := d.pipeline(ctx, func(pipe goredis.Pipeliner) {
				for _, key := range keys {
					queueRead(ctx, pipe, key)
				}
			})
			results := make([]store.Result, len(commands))
			for i, command := range commands {
				results[i] = resultOf(command)
			}
			return results, err
		},
	}, deliver)
}

// queueRead queues the command that reads a key. Except for a hash, it asks for one entry more than a list may have, so
// that an oversized list is refused without being fetched whole.
func queueRead(ctx context.Context, pipe goredis.Pipeliner, key store.Key) {
	switch key.Shape {
	case store.Plain:
		pipe.Get(ctx, key.Name)
	case store.SortedSet:
		pipe.ZRevRangeWithScores(ctx, key.Name, 0, limit.ListEntries)
	case store.List:
		pipe.LRange(ctx, key.Name, 0, limit.ListEntries)
	case store.Set:
		pipe.SRandMemberN(ctx, key.Name, limit.ListEntries+1) // returns every member of a smaller set
	case store.Hash:
		pipe.HGetAll(ctx, key.Name)
	}
}

// resultOf converts the answer to a command that queueRead queued.
func resultOf(command goredis.Cmder) (r store.Result) {
	if err := keyError(command); err != nil {
		return store.Result{Err: err}
	}
	switch command := command.(type) {
	case *goredis.StringCmd:
		r.Found = command.Err() == nil
		if r.Found {
			r.Bytes = []byte(command.Val())
		}
		return r
	case *goredis.ZSliceCmd:
		for _, z := range command.Val() {
			r.Members = append(r.Members, store.Member{Name: z.Member.(string), Value: strconv.FormatFloat(z.Score, 'g', -1, 64)})
		}
	case *goredis.StringSliceCmd:
		for _, name := range command.Val() {
			r.Members = append(r.Members, store.Member{Name: name})
		}
	case *goredis.MapStringStringCmd:
		for name, text := range command.Val() {
			r.Members = append(r.Members, store.Member{Name: name, Value: text})
		}
	}
	r.Found = r.Members != nil // Redis has no empty collection
	return r
}
