# The operator's file of a fleet that is about to move its storage from memcached to Redis.

stores:
  local: {type: local, size: "${CACHE_SIZE:-64MiB}", save_every: 2s}
  shared: {type: memcached, servers: "${SHARED}", timeout: 500ms}
  cloud: {type: memcached, servers: "${MEMCACHED}"}
  realtime: {type: redis, servers: "${REDIS}"}
  moving: {type: migration, old: cloud, new: realtime, zookeeper: "${ZOOKEEPER}", path: /recod/moving}

tiers:
  cached: [{store: local, ttl: 10m}, {store: shared, ttl: 1h, timeout: 50ms}, moving]
  uncached: [moving]

# These are far hastier than the defaults, so that a drill is soon over.
alarms:
  webhook: "${ALERTMANAGER:-}"
  every: 500ms
  fire_after: 2s
  resolve_after: 3s
  store_latency: 250ms
