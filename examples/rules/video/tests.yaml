# Run these with `recod test`. Each brings its own data, by source and then by
# what fills the placeholder in its key, so no store is needed.

tests:
  a passport wins over a uid and a cookie:
    scene: home
    params: {passport: user7@example.com, uid: 8, yyid: yy0009}
    data: &site                       # an anchor, for the tests below to reuse
      by_passport: {user7@example.com: u7}
      by_uid: {7: u7, 8: u8, 13: u13}
      by_cookie: {yy0009: u9}
      dirty_user: {u13: true}
      collaborative:
        u7: [noodles, titan]
        u8: [harvest]
        u9: [derby]
        u13: [titan]
      video:
        noodles: {title: Slow Noodles, genre: food, quality: 0.8, regions: [cn, us]}
        dumplings: {genre: food, quality: 0.8, regions: [cn]}
        titan: {genre: sci-fi, quality: 0.8, regions: [cn]}
        harvest: {genre: drama, quality: 0.8, regions: [cn]}
        derby: {genre: sport, quality: 0.8, regions: [cn]}
        pier1: {genre: crime, series: Pier Nine, episode: 1, regions: [cn]}
        pier2: {genre: crime, series: Pier Nine, episode: 2, regions: [cn]}
        pier3: {genre: crime, series: Pier Nine, episode: 3, regions: [cn]}
    expect: {ids: [noodles, titan], degraded: []}

  an unknown passport gives way to the cookie:
    scene: home
    params: {passport: nobody@example.com, yyid: yy0009}
    data: *site
    expect: {ids: [derby]}

  watched and taken-down videos are never served, even from the fallback:
    scene: home
    params: {uid: 7}
    data:
      <<: *site
      history: {u7: [noodles]}
      takedown: [derby]               # its key has no placeholder
      hot_groups: [all]
      hot: {all: [noodles, derby, harvest]}
    expect: {ids: [titan, harvest]}

  a dirty user gets only hot videos:
    scene: home
    params: {uid: 13}
    data:
      <<: *site
      history: {u13: [noodles]}
      similar_offline: {noodles: [dumplings]}
      hot_groups: [all]
      hot: {all: [harvest]}
    expect: {ids: [harvest]}

  a series shows once, as its next episode:
    scene: home
    params: {uid: 7}
    data:
      <<: *site
      history: {u7: [pier1]}
      following: {u7: [pier2]}
      matrix: {u7: [pier3, pier2]}
    expect: {contains: [pier2], excludes: [pier1, pier3]}

  genres are spread:
    scene: home
    params: {uid: 7}
    data:
      <<: *site
      collaborative: {u7: {noodles: 9, dumplings: 8, titan: 7, harvest: 6}}   # with scores
    expect: {ids: [noodles, titan, harvest, dumplings]}

  a video is served only in its regions:
    scene: home
    params: {uid: 7, region: us}
    data: *site
    expect: {ids: [noodles]}

  what is dirty beside this video is left out, and so is the video itself:
    scene: watch_next
    params: {vid: noodles}
    data:
      <<: *site
      similar_live: {noodles: [dumplings]}
      similar_offline: {noodles: [derby, noodles, titan]}
      dirty_videos: {noodles: [derby]}
    expect: {ids: [dumplings, titan]}

  only the first row shows what was watched, and no video is in two rows:
    scene: browse
    params: {uid: 7}
    data:
      <<: *site
      history: {u7: [noodles]}
      collaborative: {u7: [noodles, titan]}
      similar_offline: {noodles: [dumplings]}
      similar_live: {noodles: [dumplings, harvest]}
      hot: {food: [noodles], sport: [derby, titan]}
      taste: {u7: [food, sport]}
    events: [{event: pause, uid: 7, item: noodles}]
    expect:
      rows:
        Continue watching: [noodles]
        For you: [dumplings, titan]
        Because you watched Slow Noodles: [harvest]
        Hot in sport: [derby]

  a new upload is recalled by its content, once it is published:
    scene: home
    params: {uid: 7}
    now: 2025-03-10
    data: &upload
      by_uid: {7: u7}
      history: {u7: [noodles]}
      video:
        ramen: {genre: food, quality: 0.8, published: 2025-03-09, regions: [cn]}
        broth: {genre: food, quality: 0.8, published: 2020-01-01, regions: [cn]}
        udon: {genre: food, quality: 0.8, published: 2025-06-01, regions: [cn]}
      content: {noodles: {vector: [1, 0]}, ramen: {vector: [1, 0.2]}, broth: {vector: [1, 0.1]}, udon: {vector: [1, 0]}}
      site_clicks: {shown: 100000, clicked: 100}
    expect: {ids: [ramen]}

  and it is dropped once its click rate is known to be low:
    scene: home
    params: {uid: 7}
    now: 2025-03-10
    data:
      <<: *upload
      site_clicks: {shown: 100000, clicked: 5000}
      upload_clicks: {ramen: 2}
      upload_skips: {ramen: 500}
    expect: {ids: []}

  without the click counts, the page has no uploads and nothing else is lost:
    scene: home
    params: {uid: 7}
    now: 2025-03-10
    data: {<<: *upload, collaborative: {u7: [broth]}}
    failing: [upload_clicks, upload_skips, site_clicks]
    expect: {ids: [broth]}

  a list that fails is done without:
    scene: home
    params: {uid: 7}
    data: *site
    failing: [matrix]
    expect: {ids: [noodles, titan], degraded: [matrix]}

  there is no page without the takedown list:
    scene: home
    params: {uid: 7}
    data: *site
    failing: [takedown]
    expect: {unavailable: true}

  # `events` are recorded before the request.
  a video that was shown five times and never watched stops appearing:
    scene: home
    params: {uid: 7}
    data: *site
    events:
      - &both {event: shown, uid: 7, items: [noodles, titan]}
      - *both
      - *both
      - *both
      - {event: shown, uid: 7, item: noodles}
    expect: {ids: [titan]}

  and it gets another chance later:
    scene: home
    params: {uid: 7}
    now: 2025-03-10
    data: *site
    events: [&old {event: shown, uid: 7, item: noodles, time: 2025-03-01}, *old, *old, *old, *old]
    expect: {ids: [noodles, titan]}

  not interested removes a video until it is undone:
    scene: home
    params: {uid: 7}
    data: *site
    events:
      - {event: not_interested, uid: 7, items: [noodles, titan]}
      - {event: undo_not_interested, uid: 7, item: titan}
    expect: {ids: [titan]}

  what others watch next is recommended, but not what a dirty user does:
    scene: watch_next
    params: {vid: noodles}
    data: *site
    events:
      - {event: watch, uid: 8, item: noodles}
      - {event: watch, uid: 8, item: derby}
      - {event: watch, uid: 13, item: noodles}
      - {event: watch, uid: 13, item: harvest}
    expect: {ids: [derby]}

  a video is hot for new viewers, and not for rewatches:
    scene: home
    data: *site
    events:
      - {event: watch, uid: 7, item: dumplings}
      - {event: watch, uid: 8, item: dumplings}
      - &again {event: watch, uid: 7, item: noodles}
      - *again
      - *again
    expect: {ids: [dumplings, noodles]}
