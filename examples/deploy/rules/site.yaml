# A home page that needs nothing but watches. Until the first build, it shows what is trending.

params: {uid: text}

sources:
  history: {type: list, key: "history_{params.uid}", build: history}
  trending: {type: list, key: trending, half_life: 1d}

  # The nightly build makes these two from the journal.
  popular: {type: list, key: popular, build: hot}
  watched_next:
    type: list
    each: take(history, 20)
    weight: 1 / each.rank
    key: "next_{each.id}"
    build: next

events:
  watch: [prepend: history, add: trending]

scenes:
  home:
    recall:
      - {from: watched_next, weight: 3}
      - popular
    fallback: [trending]
    never: [history]
