# Recommendations from nothing but a log and a catalogue, in the shape of MovieLens:
#
#   recod load movie movies.csv --key movieId
#   recod build ratings.csv --user userId --item movieId --time timestamp
#   recod query for_you uid=1
#
# Every rating counts as a watch. The settings were chosen on the validation split,
# which `recod eval --validate` measures; choose your own in the same way.

params:
  uid: text
  movie: text                         # for similar; by default the user's latest

sources:
  movie:
    type: record
    key: "movie_{item.id}"
    fields: {title: text, genres: list}

  history:
    type: list
    key: "history_{params.uid}"
    build: history

  # These two are stored for each film, and summed over the user's latest watches
  # as the request runs. So a watch changes the very next page.
  watched_next:
    type: list
    each: take(history, 30)
    key: "next_{each.id}"
    weight: 1 / each.rank
    # A site with more traffic can afford a window of days, which follows trends.
    build: {method: next, window: forever, ahead: 60, decay: 0.95}
  watched_with:
    type: list
    each: take(history, 30)
    key: "with_{each.id}"
    weight: 1 / each.rank
    build: ease

  subject:
    value: params.movie ?? first(history)
  alike: {type: list, key: "with_{subject}"}   # the same keys as watched_with

  # Counters: each watch adds 1, which then fades.
  trending: {type: list, key: watches_1d, half_life: 1d}
  popular: {type: list, key: watches_365d, half_life: 365d}

events:
  watch: [prepend: history, add: trending, add: popular]

# The lists may name a film that has since left the catalogue.
defaults:
  only: [found(movie)]

scenes:
  for_you:
    merge: sum
    recall:
      - {from: watched_next, weight: 4}
      - {from: watched_with, weight: 8}
      # The most popular film gets 1, however large the site or old the log.
      - from: popular
        take: 500
        when: score(popular, first(popular)) > 0
        weight: 1 / score(popular, first(popular))
      # On a busy site the top trend gets up to 30, and leads. On a quiet site, a day's few watches are mostly noise.
      - from: trending
        take: 100
        weight: 30 / (score(trending, first(trending)) + 100)
    never: [history]
    fields: {title: movie.title, genres: movie.genres, because: item.because}

  similar:
    merge: sum
    recall: [alike]
    fallback: [popular]
    never: [history, subject]
    limit: 10
    fields: {title: movie.title, genres: movie.genres}
