# Where the data lives. The other files name only the filter and the tier lists
# below, so this is the one file to replace when the same scenes move to other
# stores, as in examples/cluster.

stores:
  local: {type: local, size: 256MiB}   # in the daemon's memory
  embedded: {type: embedded}           # on disk, under --data

# Says which users have personal lists at all, so that storage is not asked about
# the rest. `recod bloom rebuild` builds it, and `recod load` keeps it up to date.
blooms:
  personalised: {store: embedded, capacity: 100000}

# Tiers go nearest first. One with a ttl is a cache, which recod fills on the way
# back. One without is storage, which `recod load` writes.
tiers:
  identity: [{store: local, ttl: 10m}, embedded]
  personal: [{store: local, ttl: 5m}, embedded]
  offline: [{store: local, ttl: 1h}, embedded]
  live: [{store: local, ttl: 5s}, embedded]
  blocks: [{store: local, ttl: 10s}, embedded]
  uncached: [embedded]

# For sources that name no tiers.
defaults:
  tiers: [{store: local, ttl: 1m}, embedded]
