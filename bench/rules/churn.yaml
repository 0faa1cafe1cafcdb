# Each user's list has ids that no other has, so a list and its records are needed for a moment and never again.
# The ttl is long, so that nothing but the cache's size bounds what it holds.

params:
  uid: text

stores:
  local: {type: local, size: 12MiB, decoded: 4MiB}
  origin: {type: memcached, servers: ["${ORIGIN}"], timeout: 20s}

defaults:
  tiers: [{store: local, ttl: 1d}, origin]

sources:
  fresh: {type: list, key: "l{params.uid}"}
  video: {type: record, key: "v{item.id}", fields: {title: text, series: text, quality: number}}

scenes:
  bench:
    timeout: 20s
    recall: [fresh]
    steps:
      - filter: video.quality > 0.05
      - score: item.score * video.quality
      - spread: {by: video.series, window: 3, max: 1}
    fields: {title: video.title}
