# Recommendations from nothing but a log and a catalogue, in the shape of MovieLens:
#
#   recod load movie movies.csv --key movieId
#   recod build ratings.csv --user userId --item movieId --time timestamp
#   recod query for_you uid=1
#
# Every rating counts as a watch. The build trains a model, which learns how much
# trends and taste matter on your site, so there are no weights to tune.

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

  # These three are stored for each film, and summed over the user's latest watches
  # as the request runs. So a watch changes the very next page.
  watched_next: &recent
    type: list
    each: take(history, 30)
    weight: 1 / each.rank
    key: "next_{each.id}"
    build: {method: next, window: forever, ahead: 60, decay: 0.95}
  watched_before:
    <<: *recent
    key: "before_{each.id}"
    build: {method: previous, window: forever, behind: 60, decay: 0.95}
  watched_with:
    <<: *recent
    key: "with_{each.id}"
    build: {method: ease, size: 2500}

  # The same lists, for just one film.
  subject:
    value: params.movie ?? first(history)
  after_subject: {type: list, key: "next_{subject}"}
  before_subject: {type: list, key: "before_{subject}"}
  alike: {type: list, key: "with_{subject}"}

  # A film that nobody has watched is in none of those lists, so it is found by its title and genres.
  content:
    type: record
    key: "content_{item.id}"
    fields: {vector: vector}
    build: {method: content_vectors, from: [movie.title, movie.genres]}
  # The catalogue's only date is the year that ends a title, as in "Up (2009)".
  this_year: {value: '"(" + string(now().Year()) + ")"'}
  # This year's films that are too little watched to be among the 2,000 of all_time.
  new_films:
    type: list
    nearest: content.vector
    to: take(history, 30)
    take: 20
    where: movie.title endsWith this_year and score(all_time, item.id) == 0

  # Counters: each watch adds 1, which then fades.
  rising: {type: list, key: watches_6h, half_life: 6h}
  trending: {type: list, key: watches_1d, half_life: 1d}
  this_week: {type: list, key: watches_7d, half_life: 7d}
  this_month: {type: list, key: watches_30d, half_life: 30d}
  popular: {type: list, key: watches_365d, half_life: 365d}
  all_time: {type: list, key: watches, half_life: forever, optional: true}   # else new_films needs it to exist

  # A few watches say little. So if a counter's top count is below this many, the next longer
  # counter makes up the rest. If nobody has watched for months, as after an old log, the
  # counts have only faded, and any size will do.
  enough:
    value: "score(this_month, first(this_month)) > 0.01 ? 5 : 1e-300"
  hours_lack: {value: "max(enough - score(rising, first(rising)), 0)"}
  day_lacks: {value: "max(enough - score(trending, first(trending)), 0)"}
  week_lacks: {value: "max(enough - score(this_week, first(this_week)), 0)"}
  month_lacks: {value: "max(enough - score(this_month, first(this_month)), 0)"}
  year_lacks: {value: "max(5 * enough - score(popular, first(popular)), 0)"}

events:
  watch: [prepend: history, add: rising, add: trending, add: this_week, add: this_month, add: popular, add: all_time]

# The lists may name a film that has since left the catalogue.
defaults:
  only: [found(movie)]

models:
  ranker:
    build: lambdamart
    features:
      # How popular the film is, from 0 to 1. The scene's first step sets these.
      hours: item.hours
      day: item.day
      week: item.week
      month: item.month
      year: item.year
      ever: item.ever
      watches: score(all_time, item.id)

      # Whether it is rising or fading.
      hours_to_day: item.hours / (item.day + 0.05)
      day_to_week: item.day / (item.week + 0.05)
      week_to_month: item.week / (item.month + 0.05)
      month_to_year: item.month / (item.year + 0.05)
      year_to_ever: item.year / (item.ever + 0.05)

      # How well it suits the user's latest watches.
      next: score(watched_next, item.id)
      before: score(watched_before, item.id)
      with: score(watched_with, item.id)
      next_relative: relative(watched_next, item.id)
      before_relative: relative(watched_before, item.id)
      with_relative: relative(watched_with, item.id)
      next_for_size: score(watched_next, item.id) / (score(all_time, item.id) + 20)
      with_for_size: score(watched_with, item.id) / (score(all_time, item.id) + 20)
      after_last: score(after_subject, item.id)
      before_last: score(before_subject, item.id)
      with_last: score(alike, item.id)
      content: score(new_films, item.id)
      from_this_year: movie.title endsWith this_year
      merged_rank: item.rank

      # About the user. A history's scores are the times of its watches.
      watched: len(history)
      seconds_away: now().Unix() - score(history, first(history))
      last_watches: score(all_time, subject)

scenes:
  for_you:
    # These weights give the order until there is a model, and the model must beat them.
    merge: sum
    recall:
      - {from: watched_next, take: 80, weight: 4}
      - {from: watched_with, take: 60, weight: 8}
      # The most popular film gets 1, however large the site or old the log.
      - from: popular
        take: 100
        weight: 1 / (score(popular, first(popular)) + year_lacks)
      - from: all_time
        take: 30
        weight: year_lacks / (score(popular, first(popular)) + year_lacks) / (score(all_time, first(all_time)) + 1)
      # On a busy site the top trend gets up to 30, and leads. On a quiet site, a day's few watches are mostly noise.
      - from: trending
        take: 50
        weight: 30 / (score(trending, first(trending)) + 100)
      # More candidates for the model.
      - {from: watched_before, take: 30, weight: 0}
      - {from: this_week, take: 40, weight: 0}
      - {from: this_month, take: 40, weight: 0}
      - {from: new_films, weight: 0}
    fallback: [all_time]
    never: [history]
    steps:
      # Each count is divided by the top count, so it means the same on a site of any size.
      - set:
          ever: relative(all_time, item.id)
          year: (score(popular, item.id) + year_lacks * item.ever) / (score(popular, first(popular)) + year_lacks)
          month: (score(this_month, item.id) + month_lacks * item.year) / (score(this_month, first(this_month)) + month_lacks)
          week: (score(this_week, item.id) + week_lacks * item.month) / (score(this_week, first(this_week)) + week_lacks)
          day: (score(trending, item.id) + day_lacks * item.week) / (score(trending, first(trending)) + day_lacks)
          hours: (score(rising, item.id) + hours_lack * item.day) / (score(rising, first(rising)) + hours_lack)
      - model: ranker
    fields: {title: movie.title, genres: movie.genres, because: item.because}

  # The model seldom puts an unwatched film above a proven one, so new films get a row of their own.
  new_for_you:
    merge: sum
    recall: [new_films]
    never: [history]
    limit: 10
    fields: {title: movie.title, genres: movie.genres}

  similar:
    merge: sum
    recall: [alike]
    fallback: [popular]
    never: [history, subject]
    limit: 10
    fields: {title: movie.title, genres: movie.genres}
