# Every section and kind in one valid file, for the fuzzer to put wrong parts in.
params: {uid: text, n: {type: number, default: 1}, skip: list, kid: {type: flag, required: true}}
stores:
  local: {type: local, size: 8MiB, save_every: 1m}
  embedded: {type: embedded}
  disk: {type: embedded, path: disk.db}
  mc: {type: memcached, servers: [a, {address: b, label: c}], placement: ketama}
  twin: {type: memcached, servers: [a, b], replicas: 2}
  listed: {type: memcached, servers: {zookeeper: z, path: /servers}}
  rd: {type: redis, servers: a, db: 1, tls: {server_name: a}}
  hb: {type: hbase, zookeeper: a, table: t, column: "d:v"}
  moving: {type: migration, old: mc, new: rd, zookeeper: z, path: /m}
tiers:
  deep: [{store: local, ttl: 1m}, {store: twin, ttl: 1h, timeout: 5ms}, {store: hb, column: "d:x", key: "x:{key}"}]
defaults: {tiers: [embedded], never: [takedown], only: [found(video)]}
blooms: {known: {store: rd, capacity: 1000, max_age: 1d}}
sources:
  account: {type: text, key: "uk_{params.uid}", tiers: deep, absent_ttl: forever}
  ukey: {value: "account ?? params.uid"}
  takedown: {type: list, key: takedown, optional: true, tiers: [{store: rd, format: set}]}
  history: {type: list, key: "his_{ukey}", tiers: [{store: rd, format: zset}], build: {method: history, keep: 9}}
  personal: {type: list, key: "cf_{ukey}", when: not params.kid, bloom: known, build: personal_als}
  legacy: {type: list, key: "old_{ukey}", tiers: [{store: moving, format: text, separator: ";"}], on_error: fail}
  similar: {type: list, each: "take(history, 5)", key: "sim_{each.id}", weight: 1 / each.rank, build: cosine}
  hot: {type: list, key: "hot_{params.uid}", build: {method: hot, by: video.genre}}
  near:
    type: list
    nearest: video.vec
    to: take(history, 5)
    by: dot
    take: 50
    where: not video.adult and item.id not in takedown
    when: not params.kid
    refresh: 5s
    max_age: 2h
    on_error: degrade
  following: {type: list, key: "ep_{ukey}", build: {method: next_episode, series: video.genre, episode: video.episode}}
  video:
    type: record
    key: "v_{item.id}"
    fields: {genre: text, episode: {type: number, default: 1}, adult: {type: flag, required: true}, vec: vector, tags: list, views: {type: number, half_life: 1d}}
experiments: {e: {by: ukey, arms: {a: 1, b: 2}, goals: {g: {sum: params.n, of: pages, when: params.n > 0, per: pages, less_is_better: true}}}}
plugins: {scorer: {wasm: scorer.wasm}}
models:
  ranker:
    build: {method: logistic, labels: {watch: 2}, trees: 5}
    scene: home
    store: disk
    features: {genre: video.genre, views: video.views, late: item.late, rank: item.rank, similar: item.scores.similar, from: item.source}
steps:
  rank:
    - set: {late: video.episode > 1}
    - {filter: not item.late, on_error: keep, name: early}
    - {score: item.score * params.n, when: experiments.e == "a"}
scenes:
  home:
    recall: [personal, {from: similar, take: 5, weight: 2}, legacy]
    fallback: [hot]
    never: [history, params.skip]
    only: [not video.adult]
    steps:
      - use: rank
      - model: {name: ranker, into: chance}
      - blend: {shares: {personal: 1, similar: 2}}
      - cap: {by: video.genre, per: feed}
      - spread: {by: video.tags, window: 2}
      - diversify: {by: video.vec, relevance: -item.rank}
      - sort: {by: video.episode, order: asc}
      - plugin: {name: scorer, inputs: {x: video.episode}, with: {y: 1}}
      - shuffle: {top: 2}
      - limit: 9
    pins: [{from: following, positions: [1]}]
    paging: {depth: 50}
    rows: {by: video.genre, title: item.row}
    fields: {genre: video.genre}
  alike: {recall: [near], limit: 5}
  browse:
    rows:
      - alike
      - {scene: alike, title: "Like {each.id}", each: "take(history, 2)", params: {uid: each.id, skip: history}, when: not params.kid, limit: 3, on_error: degrade}
    limit: 40
    timeout: 300ms
events: {watch: [{prepend: history, keep: 9}, {add: video.views, amount: params.n}]}
tests:
  one:
    scene: home
    params: {uid: 7, kid: true}
    arms: {e: a}
    now: 2024-01-31
    data: {takedown: [a], history: {7: {a: 1}}, video: {a: {genre: g, vec: [1]}}}
    failing: [hot, scorer]
    expect: {ids: [a], fields: {a: {genre: g}}, rows: {g: [a]}}
  rows: {scene: browse, params: {kid: false}, expect: {rows: {alike: [a]}}}
monitors: {home: {scene: home, params: {kid: true}, may_degrade: [hot]}}
alarms: {webhook: "http://localhost/alerts", labels: {site: a}}
