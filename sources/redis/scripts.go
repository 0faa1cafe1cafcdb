package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/store"
)

// Conditional writes and writes of collections are Lua scripts. Unlike a transaction, a script can compare values,
// and can share a pipeline across the slots of a Cluster. But Redis checks each call in a script separately, and
// does not undo earlier calls when it refuses a call. So every script follows three rules:
//
//   - Before its first write, the script asks the ACL about all the remaining calls. Redis 6 cannot be asked,
//     so the calls also come in an order that loses nothing if a call is refused.
//   - The script's first write adds data, because Redis checks maxmemory only until a script has written.
//   - The script never empties a key that it then refills, because a slot that is being moved refuses an absent key.
const (
	// scriptStart defines permit, which ends the script unless the ACL allows a command on its key.
	scriptStart = `local key = KEYS[1]
local function permit(command, ...)
  if redis.acl_check_cmd and not redis.acl_check_cmd(command, key, ...) then
    error({err = 'NOPERM this user may not run ' .. command .. ' on this key'})
  end
end
`
	// expiryStart checks the ACL for the TTL, which is the first argument, in milliseconds. It defines finish, which gives
	// the key that TTL, or clears the key's expiry if the TTL is 0.
	expiryStart = `local ttl = ARGV[1]
if ttl == '0' then permit('PERSIST') else permit('PEXPIRE', ttl) end
local function finish()
  if ttl == '0' then redis.call('PERSIST', key) else redis.call('PEXPIRE', key, ttl) end
  return 1
end
`
	// swapScript sets a plain value if the key holds the old value. Its arguments are the old value, and then the
	// arguments of SET.
	swapScript = scriptStart + `permit('SET', '')
if redis.call('GET', key) ~= ARGV[1] then return 0 end
redis.call('SET', key, unpack(ARGV, 2))
return 1`

	// putMembersScript replaces a collection. collectionArgs builds its arguments.
	putMembersScript = scriptStart + expiryStart + membersStart + replaceMembers
	// swapMembersScript replaces a collection if the key holds the old members. collectionArgs builds its arguments.
	swapMembersScript = scriptStart + expiryStart + membersStart + compareMembers + replaceMembers

	// membersStart reads the arguments of a collection's script, and checks the ACL.
	membersStart = `local count = tonumber(ARGV[2])
local add, first = ARGV[count + 3], count + 4
local remove = ({ZADD = 'ZREMRANGEBYRANK', RPUSH = 'LTRIM', SADD = 'SREM', HSET = 'HDEL'})[add]
permit(add, 0, 0)
permit(remove, 0, 0)
if add == 'ZADD' then permit('ZRANK', '')
elseif add == 'SADD' then permit('SMEMBERS')
elseif add == 'HSET' then permit('HKEYS') end
`
	// compareMembers returns 0 unless the key holds exactly the old members.
	compareMembers = `local held = add == 'ZADD' and redis.call('ZREVRANGE', key, 0, -1, 'WITHSCORES')
  or add == 'RPUSH' and redis.call('LRANGE', key, 0, -1)
  or add == 'SADD' and redis.call('SMEMBERS', key) or redis.call('HGETALL', key)
if #held ~= count then return 0 end
for i = 1, count do
  local old, same = ARGV[i + 2], false
  if add == 'HSET' then same = i % 2 == 0 or redis.call('HGET', key, old) == ARGV[i + 3]
  elseif add == 'SADD' then same = redis.call('SISMEMBER', key, old) == 1
  elseif add == 'ZADD' and i % 2 == 0 then same = tonumber(held[i]) == tonumber(old)
  else same = held[i] == old end
  if not same then return 0 end
end
`
	// replaceMembers adds the first new member, removes all other members, and then adds the remaining new members.
	// Adding every new member first would push a small value out of its compact encoding. Members go in batches,
	// because Lua's unpack has a limit.
	//
	// A key of another type has to be deleted first. If the key's slot is being moved and then refuses the absent key,
	// Write sends the write again.
	replaceMembers = `if first > #ARGV then
  redis.call('DEL', key)
  return 1
end
local function inBatches(command, words, from, to)
  for i = from, to, 1000 do redis.call(command, key, unpack(words, i, math.min(i + 999, to))) end
end
local second = first + ((add == 'ZADD' or add == 'HSET') and 2 or 1)
local added = redis.pcall(add, key, unpack(ARGV, first, second - 1))
if type(added) == 'table' then
  if not added.err:find('WRONGTYPE') then return added end
  redis.call('DEL', key)
  inBatches(add, ARGV, first, #ARGV)
  return finish()
end
if add == 'RPUSH' then
  redis.call(remove, key, -1, -1)
elseif add == 'ZADD' then
  local rank = redis.call('ZRANK', key, ARGV[first + 1])
  redis.call(remove, key, rank + 1, -1)
  if rank > 0 then redis.call(remove, key, 0, rank - 1) end
else
  local others = {}
  for _, name in ipairs(redis.call(add == 'SADD' and 'SMEMBERS' or 'HKEYS', key)) do
    if name ~= ARGV[first] then others[#others + 1] = name end
  end
  inBatches(remove, others, 1, #others)
end
inBatches(add, ARGV, second, #ARGV)
return finish()`
)

// queueWrite queues the command for one write. The command answers OK or 1 if the write is done, and otherwise nil or
// 0.
func queueWrite(ctx context.Context, pipe goredis.Pipeliner, w store.Write) *goredis.Cmd {
	keys := []string{w.Name}
	switch {
	case w.Op == store.Delete:
		return pipe.Do(ctx, "del", w.Name)
	case w.Op == store.Prepend:
		return pipe.Eval(ctx, prependScripts[w.Shape], keys, ttlOf(w), w.Members[0].Name, w.Members[0].Value, w.Keep)
	case w.Shape != store.Plain && w.Op == store.Swap:
		return pipe.Eval(ctx, swapMembersScript, keys, collectionArgs(w)...)
	case w.Shape != store.Plain:
		return pipe.Eval(ctx, putMembersScript, keys, collectionArgs(w)...)
	}
	args := []any{w.Bytes}
	if w.TTL > 0 {
		args = append(args, "px", ttlOf(w))
	}
	if w.Op == store.Swap && w.Old != nil {
		return pipe.Eval(ctx, swapScript, keys, append([]any{w.Old}, args...)...)
	}
	if w.Op == store.Swap {
		args = append(args, "nx")
	}
	return pipe.Do(ctx, append([]any{"set", w.Name}, args...)...)
}

// ttlOf returns a write's TTL in milliseconds, rounded up.
func ttlOf(w store.Write) int64 { return (w.TTL + time.Millisecond - 1).Milliseconds() }

// collectionArgs returns the arguments of putMembersScript and swapMembersScript, in this order: the TTL, the number of
// arguments that hold the old members, those arguments, the command that adds members, and that command's arguments for
// the new members.
func collectionArgs(w store.Write) []any {
	args := []any{ttlOf(w), 0}
	for _, m := range w.OldMembers {
		args = append(args, m.Name)
		if w.Shape == store.SortedSet || w.Shape == store.Hash {
			args = append(args, m.Value)
		}
	}
	args[1] = len(args) - 2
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
