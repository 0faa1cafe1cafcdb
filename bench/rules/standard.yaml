# The standard scene. ../baseline has the same rules, written directly in Go.

params:
  uid: text

stores:
  local: {type: local, size: 512MiB}

sources:
  collaborative: {type: list, key: "cf_{params.uid}", tiers: [{store: local, ttl: 1h}, embedded]}
  matrix: {type: list, key: "mm_{params.uid}", tiers: [{store: local, ttl: 1h}, embedded]}
  learned: {type: list, key: "learn_{params.uid}", tiers: [{store: local, ttl: 1h}, embedded]}
  history: {type: list, key: "his_{params.uid}", tiers: [{store: local, ttl: 1h}, embedded]}
  hot: {type: list, key: hot, tiers: [{store: local, ttl: 1h}, embedded]}
  video:
    type: record
    key: "v_{item.id}"
    fields: {category: text, quality: number}
    tiers: [{store: local, ttl: 1h}, embedded]

scenes:
  bench:
    timeout: 2s
    recall: [collaborative, matrix, learned, hot]
    merge: sum
    never: [history]
    steps:
      - filter: video.quality > 0.05
      - score: item.score * 0.7 + video.quality * 0.3
      - spread: {by: video.category, window: 3, max: 1}
    limit: 20
