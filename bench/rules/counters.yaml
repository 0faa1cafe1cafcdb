# The half-life is so long that a count does not visibly fade during a benchmark, and can be checked exactly.
# The arithmetic is the same for any half-life.

params:
  uid: text

stores:
  storage: {type: embedded}

defaults:
  tiers: [{store: local, ttl: 1m}, storage]

sources:
  shown: {type: list, key: "shown_{params.uid}", half_life: 36500d, keep: 2000}
  stats: {type: record, key: "stats_{item.id}", fields: {shown: {type: number, half_life: 36500d}}}
  trending: {type: list, key: trending, half_life: 36500d}

events:
  shown: [add: shown, add: stats.shown]
  watch: {add: trending}

scenes:
  home:
    recall: [trending]
    steps:
      - filter: score(shown, item.id) < 5
      - score: item.score / (stats.shown + 20)
