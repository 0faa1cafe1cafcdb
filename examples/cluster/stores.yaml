# The video example on network stores. This file takes the place of
# ../rules/video/stores.yaml, and the sources and scenes stay as they are.
# `make cluster` starts the three servers and serves it.

stores:
  local: {type: local, size: 256MiB}
  cloud: {type: memcached, servers: "${MEMCACHED:-127.0.0.1:11211}"}
  realtime: {type: redis, servers: "${REDIS:-127.0.0.1:6379}"}
  warehouse: {type: hbase, zookeeper: "${ZOOKEEPER:-127.0.0.1:2181}", table: reco, column: "d:v"}

# Most visitors have no personal lists, and this spares HBase their reads.
blooms:
  personalised: {store: realtime, capacity: 100000}

tiers:
  # With a ttl, memcached is a cache that all nodes share. `recod load` clears it.
  identity: [{store: local, ttl: 10m}, {store: cloud, ttl: 1d}, warehouse]
  personal: [{store: local, ttl: 5m}, warehouse]
  offline: [{store: local, ttl: 1h}, warehouse]

  # Without one it is storage, for counters that events soon fill again and that
  # can be done without: memcached forgets them when it restarts.
  live: [{store: local, ttl: 5s}, cloud]

  # What must not be served cannot be kept like that. A forgotten history blocks
  # nothing, and a forgotten takedown list stops every page.
  blocks: [{store: local, ttl: 10s}, realtime]
  uncached: [realtime]

defaults:
  tiers: [{store: local, ttl: 1m}, realtime]
