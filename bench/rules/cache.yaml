# A request reads the lists that it names, so the caller decides what the cache holds.
# There are no records, so the lists have the part that is theirs by default too.

params:
  keys: list

stores:
  local: {type: local, size: "${CACHE_SIZE}", decoded: 1MiB}
  origin: {type: memcached, servers: ["${ORIGIN}"], timeout: 20s}

sources:
  lists: {type: list, each: params.keys, key: "l{each.id}", tiers: [{store: local, ttl: 1d}, origin]}

scenes:
  bench:
    timeout: 20s
    recall: [lists]
