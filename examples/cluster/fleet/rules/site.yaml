params: {uid: text}

sources:
  history: {type: list, key: "his_{params.uid}", tiers: uncached}
  personal: {type: list, key: "cf_{params.uid}", tiers: cached}
  hot: {type: list, key: hot, tiers: cached}
  trending: {type: list, key: trending, half_life: forever, tiers: uncached}
  liked: {type: list, key: "liked_{params.uid}", half_life: forever, expires: 30d, tiers: uncached}

events:
  watch: {prepend: history}
  like: [add: trending, add: liked]

journal: {keep: 7d}

scenes:
  home:
    timeout: 1500ms
    recall: [{from: personal, weight: 2}, {from: hot, take: 50}]
    never: [history]
    limit: 10

monitors:
  home: {scene: home, params: {uid: 1}, every: 1s, max_latency: 1s, min_items: 10}
