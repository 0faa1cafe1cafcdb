# A scene that sums the lists of a user's latest 30 watches. Each watch has two lists, so a request merges up to 60.

params:
  uid: text

sources:
  movie:
    type: record
    key: "movie_{item.id}"
    fields: {title: text, genres: list}
  history:
    type: list
    key: "history_{params.uid}"
    build: {method: history, keep: 5000}
  watched_next:
    type: list
    each: take(history, 30)
    key: "next_{each.id}"
    weight: 1 / each.rank
    build: {method: next, window: forever, ahead: 60, decay: 0.95}
  watched_with:
    type: list
    each: take(history, 30)
    key: "with_{each.id}"
    weight: 1 / each.rank
    build: ease
  popular:
    type: list
    key: popular
    build: {method: hot, half_life: 365d, keep: 500}

scenes:
  for_you:
    timeout: 5s
    merge: sum
    recall:
      - watched_next
      - {from: watched_with, weight: 2}
    fallback: [popular]
    never: [history]
    fields: {title: movie.title, genres: movie.genres, because: item.because}
