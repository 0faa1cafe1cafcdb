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

// Read pipelines a command for each key: MGET would take a key of another type for a miss.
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

// queueRead asks for one entry more than a list may have, so that a huge one is refused and not fetched.
func queueRead(ctx context.Context, pipe goredis.Pipeliner, key store.Key) {
	switch key.Shape {
	case store.Plain:
		pipe.Get(ctx, key.Name)
	case store.SortedSet:
		pipe.ZRevRangeWithScores(ctx, key.Name, 0, limit.ListEntries)
	case store.List:
		pipe.LRange(ctx, key.Name, 0, limit.ListEntries)
	case store.Set:
		pipe.SRandMemberN(ctx, key.Name, limit.ListEntries+1) // which gives all of a smaller set
	case store.Hash:
		pipe.HGetAll(ctx, key.Name)
	}
}

func resultOf(command goredis.Cmder) (r store.Result) {
	if err := ofKey(command); err != nil {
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
