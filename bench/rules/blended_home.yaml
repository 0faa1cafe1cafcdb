# A feed that blends five personal lists, with identity look-ups, a Bloom filter, an experiment and paging.
# It runs on the demo's data. The benchmark adds a WASM scorer before the blend.

params:
  passport: text
  uid: text
  yyid: text
  vid: text
  region: {type: text, default: cn}
  skip: list

stores:
  local: {type: local, size: 256MiB}
  embedded: {type: embedded}

blooms:
  personalised: {store: embedded, capacity: 100000}

tiers:
  identity: [{store: local, ttl: 10m}, embedded]
  personal: [{store: local, ttl: 5m}, embedded]
  offline: [{store: local, ttl: 1h}, embedded]
  live: [{store: local, ttl: 10s}, embedded]
  uncached: [embedded]

defaults:
  tiers: [{store: local, ttl: 1m}, embedded]

sources:
  by_passport: {type: text, key: "passport_{params.passport}", tiers: identity}
  by_uid: {type: text, key: "uid_{params.uid}", tiers: identity}
  by_cookie: {type: text, key: "yyid_{params.yyid}", tiers: identity}
  ukey:
    value: by_passport ?? by_uid ?? by_cookie

  history: {type: list, key: "his_{ukey}", tiers: uncached, build: history}
  dirty_videos: {type: list, key: "dirtyvid_{params.vid}", absent_ttl: 10m}
  takedown: {type: list, key: takedown, tiers: live}
  dirty_user: {type: flag, key: "du_{ukey}"}

  collaborative: &personal
    type: list
    key: "cf_{ukey}"
    when: not dirty_user
    bloom: personalised
    tiers: personal
    build: {method: personal_cosine, keep: 50}
  matrix:
    <<: *personal
    key: "mf_{ukey}"
    build: {method: personal_als, keep: 50}
  learned:
    <<: *personal
    key: "ml_{ukey}"
    build: {method: personal_ease, keep: 50}
  following:
    <<: *personal
    key: "next_{ukey}"
    build: {method: next_episode, series: video.series, episode: video.episode}
  like_recent:
    type: list
    each: take(history, 5)
    key: "sim_{each.id}"
    weight: 1 / each.rank
    when: not dirty_user
    tiers: offline
    build: {method: cosine, keep: 25}

  hot_groups:
    type: list
    key: groups
    tiers: live
    build: {method: hot_groups, by: video.genre}
  hot:
    type: list
    each: sample(hot_groups, 4)
    key: "hot_{each.id}"
    tiers: live
    build: {method: hot, by: video.genre, keep: 30}

  video:
    type: record
    key: "v_{item.id}"
    fields:
      title: text
      genre: text
      series: text
      episode: number
      quality: {type: number, default: 0.5}
      published: time
      regions: list

experiments:
  freshness: {by: ukey, arms: {control: 90, fresh: 10}}

scenes:
  home:
    timeout: 200ms
    recall:
      - {from: following, take: 3, weight: 4}
      - collaborative
      - matrix
      - learned
      - {from: like_recent, take: 50, weight: 0.8}
    fallback: [hot]
    never: [history, dirty_videos, takedown, params.skip]
    only:
      - params.region in video.regions
    steps:
      - filter: video.quality > 0.2
      - cap: {by: video.series, max: 1, per: feed}
      - set:
          freshness: exp(-age_days(video.published) / 90)
      - score: item.score * (0.5 + video.quality) * (1 + 0.5 * item.freshness)
      - score: item.score * (1 + 2 * item.freshness)
        when: experiments.freshness == "fresh"
      - blend:
          shares: {following: 2, collaborative: 2, matrix: 2, learned: 2, like_recent: 1}
          random: true
      - spread: {by: video.genre, window: 3, max: 1}
    limit: 20
    paging: true
    fields: {title: video.title, genre: video.genre, picked_by: item.picked_by}
