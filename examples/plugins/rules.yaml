# A feed that uses each example plugin. Build them with `make`, and then run `recod test`.
# The sources have the keys of examples/rules/video, so this also serves the data of `recod demo`.

params:
  uid: text
  mute: list                            # words that this user does not want to see
  model: flag                           # true asks the model server

plugins:
  freshness: {wasm: build/freshness.wasm}       # Rust
  duplicates: {wasm: build/duplicates.wasm}     # Go
  pareto: {wasm: build/pareto.wasm}             # C
  blockwords: {wasm: build/blockwords.wasm}     # AssemblyScript
  model:                                        # Go, as a process; build/modelserver stands in for a real server
    command: [build/model]
    env: {MODEL_URL: "${MODEL_URL:-http://127.0.0.1:8501/v1/models/ranker:predict}"}
    timeout: 30ms

sources:
  user: {type: text, key: "uid_{params.uid}"}
  history: {type: list, key: "his_{user}"}
  personal: {type: list, key: "cf_{user}"}
  hot_groups: {type: list, key: groups, half_life: 1d}
  hot: {type: list, each: hot_groups, key: "hot_{each.id}", half_life: 1d, keep: 30}
  video:
    type: record
    key: "v_{item.id}"
    fields: {title: text, quality: number, published: time}

# A video with no record has no title for blockwords to check.
defaults:
  only: [found(video)]

steps:
  tidy:
    # If this plugin fails the answer is 503, which is better than a blocked word.
    - plugin:
        name: blockwords
        inputs: {text: video.title, muted: params.mute}
        with: {words: [spoiler, full movie, 剧透]}
        on_error: fail
    # The next plugin compares titles in pairs, so it gets only those that stand a chance.
    - limit: 100
    # If it fails item.cluster is empty, and cap keeps everything.
    - plugin: {name: duplicates, inputs: {title: video.title}}
    - cap: item.cluster

scenes:
  home:
    recall: [personal, {from: hot, take: 200}]
    never: [history]
    steps:
      - plugin: {name: model, inputs: {user: user}}
        when: params.model
      - plugin: {name: freshness, inputs: {published: video.published}, with: {half_life_days: 30, floor: 0.3}}
      - use: tidy
    fields: {title: video.title, freshness: item.freshness}

  # The videos that nothing beats on heat, quality and newness at once.
  picks:
    recall: [{from: hot, take: 200}]
    steps:
      - use: tidy
      - plugin:
          name: pareto
          inputs: {a: item.score, b: video.quality, c: -age_days(video.published)}
    fields: {title: video.title, front: item.front}

tests:
  an old video sinks:
    scene: home
    now: 2026-06-01
    params: {uid: 7}
    data:
      user: {7: ann}
      personal: {ann: [old, recent, new]}
      video:
        old: {title: Harvest, published: 2020-01-01}
        recent: {title: Orchard, published: 2026-05-01}
        new: {title: Winter, published: 2026-05-31}
    expect:
      ids: [new, recent, old]
      fields: {old: {freshness: 0.3}, new: {freshness: 0.984012}}

  only the best upload of a clip is served:
    scene: home
    params: {uid: 7}
    data:
      user: {7: ann}
      personal: {ann: [a, b, c, d, e, f, g]}
      video:
        a: {title: Cat plays the piano}
        b: {title: 深夜面馆的故事}
        c: {title: "CAT PLAYS THE PIANO!! (HD)"}
        d: {title: Cat naps on the porch}
        e: {title: 深夜面馆的故事【高清】}
        f: {quality: 0.5}               # f and g have no titles, which does not make them alike
        g: {quality: 0.5}
    expect: {ids: [a, b, d, f, g]}

  blocked and muted words are dropped, but not the words that they are part of:
    scene: home
    params: {uid: 7, mute: [art]}
    data:
      user: {7: ann}
      personal: {ann: [a, b, c, d, e]}
      video:
        a: {title: "Heat: FULL MOVIE"}
        b: {title: Modern art}
        c: {title: A fresh start}
        d: {title: 大结局剧透来了}
        e: {title: Glaciers}
    expect: {ids: [c, e]}

  a video that another beats in every way comes after those that none does:
    scene: picks
    now: 2026-06-01
    data:
      hot_groups: [all]
      hot: {all: [hottest, beaten, best, newest]}
      video:
        hottest: {title: Rivers, quality: 0.6, published: 2026-03-01}
        beaten: {title: Bread, quality: 0.5, published: 2026-02-01}
        best: {title: Titan, quality: 0.9, published: 2025-01-01}
        newest: {title: Lantern, quality: 0.2, published: 2026-05-31}
    expect: {ids: [hottest, best, newest, beaten]}

  nothing is served unfiltered:
    scene: picks
    data: {hot_groups: [all], hot: {all: [a]}, video: {a: {title: Rivers}}}
    failing: [blockwords]
    expect: {unavailable: true}
