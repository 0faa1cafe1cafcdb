package redis

import "github.com/recod/recod/sources/store"

// prependScripts has the Lua script that implements store.Prepend for each shape. The scripts change a list on the
// server, so that an event does not read and rewrite a long history. Their arguments are the TTL, the id, its score,
// and how many entries to keep. A script returns 0 if the caller must use a swap instead. The scripts follow the rules at
// the top of scripts.go.
var prependScripts = map[store.Shape]string{
	// The first LPUSH makes Redis check maxmemory. If the id was already first, LREM removes only the copy just pushed,
	// because removing every copy could empty the list.
	store.List: scriptStart + `permit('LPUSH', '')
permit('LREM', 0, '')
permit('LTRIM', 0, 0)
` + prependStart + `
local wasFirst = redis.call('LRANGE', key, 0, 0)[1] == id
redis.call('LPUSH', key, id)
redis.call('LREM', key, wasFirst and 1 or 0, id)
if not wasFirst then redis.call('LPUSH', key, id) end
redis.call('LTRIM', key, 0, keep - 1)
return finish()`,

	store.SortedSet: scriptStart + `permit('ZADD', 0, '')
permit('ZREMRANGEBYRANK', 0, 0)
` + prependStart + `
local top = redis.call('ZREVRANGE', key, 0, 1, 'WITHSCORES')
local highest = tonumber(top[1] == id and top[4] or top[2])
if not (math.abs(highest) < 1e300) then return 0 end
redis.call('ZADD', key, frontScore(highest), id)
redis.call('ZREMRANGEBYRANK', key, 0, -keep - 1)
return finish()`,

	// Finding the oldest field of a hash would need a sort, so the script leaves a full hash to a swap.
	store.Hash: scriptStart + `permit('HSET', '', 0)
` + prependStart + `
if redis.call('HLEN', key) + 1 - redis.call('HEXISTS', key, id) > keep then return 0 end
local highest = 0
for _, text in ipairs(redis.call('HVALS', key)) do
  local other = tonumber(text)
  if not (other and math.abs(other) < 1e300) then return 0 end
  if other > highest then highest = other end
end
redis.call('HSET', key, id, frontScore(highest))
return finish()`,
}

// prependStart returns 0 for an absent key, and reads the arguments. Its frontScore must match store.FrontScore.
const prependStart = expiryStart + `if redis.call('EXISTS', key) == 0 then return 0 end
local id, keep = ARGV[2], tonumber(ARGV[4])
local function frontScore(highest)
  local units = 1
  while units < 1e9 and highest >= 1e11 * units do units = units * 1000 end
  local wanted = tonumber(ARGV[3]) * units
  local least = highest + math.max(0.001, highest * 1e-15)
  return units == 1 and wanted >= least and ARGV[3] or string.format('%.17g', math.max(wanted, least))
end`
