package redis

import "github.com/recod/recod/internal/store"

// prependScripts change a list where it lies, so that an event does not send a long history there and back.
// Their arguments are the id, its score, and how many entries to keep.
var prependScripts = map[store.Shape]string{
	store.List: prependStart + `
redis.call('LREM', KEYS[1], 0, id)
redis.call('LPUSH', KEYS[1], id)
redis.call('LTRIM', KEYS[1], 0, keep - 1)` + prependEnd,

	store.SortedSet: prependStart + `
local top = redis.call('ZREVRANGE', KEYS[1], 0, 1, 'WITHSCORES')
local highest = tonumber(top[1] == id and top[4] or top[2])
if not (math.abs(highest) < 1e300) then return 0 end
redis.call('ZADD', KEYS[1], frontScore(highest), id)
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -keep - 1)` + prependEnd,

	// Only a sort could tell the oldest field of a hash, so a full one is left to a swap.
	store.Hash: prependStart + `
if redis.call('HLEN', KEYS[1]) + 1 - redis.call('HEXISTS', KEYS[1], id) > keep then return 0 end
local highest = 0
for _, text in ipairs(redis.call('HVALS', KEYS[1])) do
  local other = tonumber(text)
  if not (other and math.abs(other) < 1e300) then return 0 end
  if other > highest then highest = other end
end
redis.call('HSET', KEYS[1], id, frontScore(highest))` + prependEnd,
}

// frontScore mirrors store.FrontScore.
const (
	prependStart = `if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
local id, keep = ARGV[1], tonumber(ARGV[3])
local function frontScore(highest)
  local units = 1
  while units < 1e9 and highest >= 1e11 * units do units = units * 1000 end
  local wanted = tonumber(ARGV[2]) * units
  local least = highest + math.max(0.001, highest * 1e-15)
  return units == 1 and wanted >= least and ARGV[2] or string.format('%.17g', math.max(wanted, least))
end`
	prependEnd = `
redis.call('PERSIST', KEYS[1])
return 1`
)
