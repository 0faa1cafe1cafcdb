# What data exists. A source depends on whatever its expressions name, and recod
# works out from that what to read first, and what to read together.
# `recod check` prints the result. A source with `build` is made by `recod build`
# from a watch log, whose users are what ukey gives. A source with a `half_life` is a
# counter, which events add to. `recod load` fills the others.

# What a request may carry.
params:
  passport: {type: text, personal: true}   # a login name
  uid: text                           # an account number
  yyid: {type: text, personal: true}  # a browser's cookie
  vid: text                           # the video being watched
  genre: text                         # the genre being browsed
  region: {type: text, default: cn}
  skip: list                          # skip=v1,v2: what the client has shown already

sources:
  # --- Who is asking -----------------------------------------------------------
  # Each {...} in a key is an expression. Where one is nil, nothing is read, so a
  # request costs only the look-ups that it has params for.
  by_passport: {type: text, key: "passport_{params.passport}", tiers: identity}
  by_uid: {type: text, key: "uid_{params.uid}", tiers: identity}
  by_cookie: {type: text, key: "yyid_{params.yyid}", tiers: identity}

  # A source with a value reads nothing itself. For an anonymous visitor ukey is nil,
  # so every source below that has it in its key is absent.
  ukey:
    value: by_passport ?? by_uid ?? by_cookie
    personal: true                    # `recod erase` may remove the keys that it fills

  # --- What must not be served -------------------------------------------------
  # A scene that names these in `never` answers 503 if one cannot be read. Where a
  # repeat is a lesser evil than no page, give history `on_error: degrade`.
  history:
    type: list                        # newest first
    key: "his_{ukey}"
    tiers: uncached                   # a watch must count at once
    build: history

  disliked:                           # the user has said "not interested"
    {type: list, key: "no_{ukey}", tiers: blocks, build: history}

  dirty_videos:                       # unfit to show beside the video being watched
    type: list
    key: "dirtyvid_{params.vid}"
    absent_ttl: 10m                   # most videos have none, and that is cached too

  # Its key has no placeholder, so it must exist. If it is lost, the answer is 503.
  # Load an empty list to say that nothing is taken down.
  takedown: {type: list, key: takedown, tiers: blocks}

  # --- Lists for this user -----------------------------------------------------
  dirty_user: {type: flag, key: "du_{ukey}"}   # flagged for abuse

  shown:                              # how often each video was shown and not watched
    type: list
    key: "shown_{ukey}"
    half_life: 30d                    # so a video gets another chance some days later
    expires: 180d                     # the list of a user who has left is removed
    tiers: blocks

  unfinished:                         # what the user stopped part-way, newest first
    {type: list, key: "part_{ukey}", tiers: uncached}

  taste:                              # the user's watches, by genre
    {type: list, key: "taste_{ukey}", half_life: 30d, expires: 180d, tiers: blocks}

  # Under a false `when` a source is absent, and costs no read. So it is where
  # its Bloom filter knows that the user has no such lists.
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
  following:                          # the next episode of each series in progress
    <<: *personal
    key: "next_{ukey}"
    build: {method: next_episode, series: video.series, episode: video.episode}

  # `each` reads one list per element, in one batch, and merges them.
  like_recent:
    type: list
    each: take(history, 5)
    key: "sim_{each.id}"              # the same keys as similar_offline
    weight: 1 / each.rank             # the latest watch counts most
    when: not dirty_user
    tiers: offline

  # Nobody has watched a new upload, so no list above has it. It is found by its content.
  uploads:
    nearest: content.vector
    to: take(history, 5)
    take: 20
    # Thompson sampling: draw a click rate that fits the upload's counts so far, and keep
    # the upload if that beats the usual rate. The fewer the counts, the more the draws vary.
    where: >
      video.published <= now() and age_days(video.published) < 14 and
      params.region in video.regions and item.id not in history and
      beta(1 + score(upload_clicks, item.id), 1 + max(score(upload_skips, item.id), 0)) > usual_rate
    when: not dirty_user

  # --- Lists for this video ----------------------------------------------------
  similar_live:                       # a small matrix: what people are watching next
    type: list
    key: "rt_{params.vid}"
    tiers: live
    half_life: 7d
    keep: 10
  similar_offline:                    # a large one, computed nightly
    type: list
    key: "sim_{params.vid}"
    tiers: offline
    stale: 1d                         # past its ttl, serve it while it is read again
    build: {method: cosine, keep: 25}

  # --- Lists for anyone --------------------------------------------------------
  hot_groups:
    type: list
    key: groups
    tiers: live
    half_life: 1d
  hot:
    type: list
    each: sample(hot_groups, 4)       # a random few, drawn from the request's seed
    key: "hot_{each.id}"
    tiers: live
    half_life: 1d
    keep: 30
  hot_in_genre:                       # the same keys as hot
    {type: list, key: "hot_{params.genre}", tiers: live, half_life: 1d, keep: 30}

  # --- Click rates -------------------------------------------------------------
  site_clicks:
    type: record
    key: clicks
    tiers: live
    fields:
      shown: {type: number, half_life: 7d}
      clicked: {type: number, half_life: 7d}
  usual_rate: {value: (site_clicks.clicked + 1) / (site_clicks.shown + 20)}

  # For each new upload, the showings that led to a click, and those that did not.
  # `keep` must be well above the number of uploads in a month.
  upload_clicks: {type: list, key: upload_clicks, tiers: live, half_life: 7d, keep: 5000, optional: true}
  upload_skips: {type: list, key: upload_skips, tiers: live, half_life: 7d, keep: 5000, optional: true}

  # --- About each candidate ----------------------------------------------------
  # A key that names `item` is read for all the candidates in one batch.
  video:
    type: record
    key: "v_{item.id}"
    fields:
      title: text
      genre: text
      series: text                    # empty for a film
      episode: number
      quality: {type: number, default: 0.5}
      published: time
      regions: list

  content:                            # a video written after the build gets its vector at once
    type: record
    key: "content_{item.id}"
    fields: {vector: vector}
    build: {method: content_vectors, from: [video.title, video.genre]}

# What users do. POST /v1/events/watch?uid=7&item=v42 takes each action of `watch`.
# An action whose key needs ukey is skipped for an anonymous visitor.
events:
  watch:
    - prepend: history
    - remove: shown
    # Expressions see the history as it was before the event. So a known user's
    # rewatch counts for nothing.
    - add: hot_groups
      id: video.genre                 # in place of the item's own id
      when: &counts not dirty_user and item.id not in history
    - {add: hot, key: video.genre, when: *counts}
    - {add: similar_live, key: "take(history, 3)", when: *counts}
    - {add: taste, id: video.genre, when: *counts}
    # A watch is a click only if a page showed the video.
    - {add: site_clicks.clicked, when: not dirty_user and item.id in shown}
    - {add: upload_clicks, when: &new_click not dirty_user and item.id in shown and age_days(video.published) < 14}
    - {add: upload_skips, amount: -1, when: *new_click}

  shown:                              # send it with the `items` of each page
    - add: shown
    - {add: site_clicks.shown, when: found(ukey) and not dirty_user}
    - {add: upload_skips, when: found(ukey) and not dirty_user and age_days(video.published) < 14}

  pause: {prepend: unfinished}
  finish: {remove: unfinished}
  not_interested: {prepend: disliked}
  undo_not_interested: {remove: disliked}
