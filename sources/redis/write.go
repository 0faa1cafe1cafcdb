package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

const writesPerCall = 128

// Scripts are atomic, and unlike transactions can share a pipeline across the slots of a Cluster.
const (
	// Its arguments are the old value, the new one, and milliseconds to live or 0.
	swapScript = `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
if ARGV[3] ~= '0' then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
return 1`
	// Its arguments are a count, that many words of the old value, a command that adds members, and
	// theirs. Lua cannot unpack many at once.
	replaceScript = `local add = tonumber(ARGV[1]) + 2
redis.call('DEL', KEYS[1])
for i = add + 1, #ARGV, 1000 do redis.call(ARGV[add], KEYS[1], unpack(ARGV, i, math.min(i + 999, #ARGV))) end
return 1`
	// It comes before replaceScript, and lets it run only if the key holds the old value.
	compareScript = `local count = tonumber(ARGV[1])
local kind = ARGV[count + 2]
local held = kind == 'ZADD' and redis.call('ZREVRANGE', KEYS[1], 0, -1, 'WITHSCORES')
  or kind == 'RPUSH' and redis.call('LRANGE', KEYS[1], 0, -1)
  or kind == 'SADD' and redis.call('SMEMBERS', KEYS[1]) or redis.call('HGETALL', KEYS[1])
if #held ~= count then return 0 end
for i = 1, count do
  local old, same = ARGV[i + 1], false
  if kind == 'HSET' then same = i % 2 == 0 or redis.call('HGET', KEYS[1], old) == ARGV[i + 2]
  elseif kind == 'SADD' then same = redis.call('SISMEMBER', KEYS[1], old) == 1
  elseif kind == 'ZADD' and i % 2 == 0 then same = tonumber(held[i]) == tonumber(old)
  else same = held[i] == old end
  if not same then return 0 end
end
`
)

func (d *database) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	return remote.WriteBatch(ctx, remote.Batch[store.Write, store.Outcome]{
		Guard: d.guard, Operation: remote.Write, Items: writes, PerCall: writesPerCall,
		Server: func(w store.Write) string { return d.serverOf(w.Key) },
		Call: func(ctx context.Context, _ string, writes []store.Write) ([]store.Outcome, error) {
			commands, err := d.pipeline(ctx, func(pipe goredis.Pipeliner) {
				for _, w := range writes {
					queueWrite(ctx, pipe, w)
				}
			})
			outcomes := make([]store.Outcome, len(commands))
			for i, command := range commands {
				// Each answers with OK or 1 where it is done, and otherwise with nil or 0.
				answer := command.(*goredis.Cmd).Val()
				outcomes[i] = store.Outcome{Done: answer == "OK" || answer == int64(1), Err: ofKey(command.Err())}
			}
			return outcomes, err
		},
	})
}

func queueWrite(ctx context.Context, pipe goredis.Pipeliner, w store.Write) {
	keys, ttl := []string{w.Name}, (w.TTL + time.Millisecond - 1).Milliseconds()
	switch {
	case w.Op == store.Delete:
		pipe.Do(ctx, "del", w.Name)
	case w.Op == store.Prepend:
		pipe.Eval(ctx, prependScripts[w.Shape], keys, w.Members[0].Name, w.Members[0].Value, w.Keep)
	case w.Shape != store.Plain && w.Op == store.Swap:
		pipe.Eval(ctx, compareScript+replaceScript, keys, replacement(w)...)
	case w.Shape != store.Plain:
		pipe.Eval(ctx, replaceScript, keys, replacement(w)...)
	case w.Op == store.Swap && w.Old != nil:
		pipe.Eval(ctx, swapScript, keys, w.Old, w.Bytes, ttl)
	default:
		command := []any{"set", w.Name, w.Bytes}
		if ttl > 0 {
			command = append(command, "px", ttl)
		}
		if w.Op == store.Swap {
			command = append(command, "nx")
		}
		pipe.Do(ctx, command...)
	}
}

func replacement(w store.Write) []any {
	args := []any{0}
	for _, m := range w.OldMembers {
		args = append(args, m.Name)
		if w.Shape == store.SortedSet || w.Shape == store.Hash {
			args = append(args, m.Value)
		}
	}
	args[0] = len(args) - 1
	args = append(args, map[store.Shape]string{store.SortedSet: "ZADD", store.List: "RPUSH", store.Set: "SADD", store.Hash: "HSET"}[w.Shape])
	for _, m := range w.Members {
		switch w.Shape {
		case store.SortedSet:
			args = append(args, m.Value, m.Name)
		case store.Hash:
			args = append(args, m.Name, m.Value)
		default:
			args = append(args, m.Name)
		}
	}
	return args
}
