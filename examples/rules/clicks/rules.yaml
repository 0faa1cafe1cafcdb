# Learns to order a page from the pages that were shown and the clicks on them.
# Bring two files. films.csv has the column key, and the fields of film below.
# log.csv has a row for each film that was shown or clicked, with the columns
# user, item, time, event and page_id. The fields are those of the RankLens data:
#
#   recod load film films.csv
#   recod build log.csv --shown shown
#   recod query rerank uid=u1 films=1,32,47,50
#
# The caller chooses the films, as a search engine would, and recod orders them.

params:
  uid: text
  films: list

sources:
  film:
    type: record
    key: "film_{item.id}"
    fields:
      title: text
      popularity: number
      vote_avg: number
      vote_cnt: number
      budget: number
      runtime: number
      release_date: time
      genres: list
      tags: list
      actors: list
      director: text

  stats:
    type: record
    key: "stats_{item.id}"
    fields:
      shown: {type: number, half_life: 30d}
      clicks: {type: number, half_life: 30d}

  # What the user has clicked, and what those films have in common.
  clicked: {type: list, key: "clicked_{params.uid}", build: history}
  seen: {type: list, key: "seen_{params.uid}", half_life: 30d}
  genres: {type: list, key: "genres_{params.uid}", half_life: 30d}
  tags: {type: list, key: "tags_{params.uid}", half_life: 30d}
  actors: {type: list, key: "actors_{params.uid}", half_life: 30d}
  directors: {type: list, key: "directors_{params.uid}", half_life: 30d}

events:
  shown: [add: stats.shown, add: seen]
  click:
    - prepend: clicked
    - add: stats.clicks
    - {add: genres, id: film.genres}
    - {add: tags, id: film.tags}
    - {add: actors, id: film.actors}
    - {add: directors, id: film.director}

models:
  ranker:
    build: {method: lambdamart, labels: {click: 1}}
    features:
      # A rate, since a plain count would only tell the model how late in the log it is.
      click_rate: (stats.clicks + 1) / (stats.shown + 5)
      popularity: film.popularity
      vote_average: film.vote_avg
      votes: film.vote_cnt
      budget: film.budget
      runtime: film.runtime
      age: age_days(film.release_date)
      genre: first(film.genres) ?? ""
      clicks: len(clicked)
      was_clicked: item.id in clicked
      times_seen: score(seen, item.id)
      same_genres: "sum(film.genres, score(genres, #)) / (len(film.genres) * len(clicked))"
      same_tags: "sum(film.tags, score(tags, #)) / (len(film.tags) * len(clicked))"
      same_actors: "sum(film.actors, score(actors, #))"
      same_director: score(directors, film.director)

scenes:
  rerank:
    recall: [params.films]
    steps:
      - model: ranker
    limit: 24
    fields: {title: film.title}
