# A scene whose order is learnt, where home's is set by hand. `recod build` trains
# the model on the pages that for_you makes as the log is replayed. Try:
#
#   recod get ranker
#   recod query for_you uid=7 --explain

models:
  ranker:
    # A small site needs few examples, and the demo starts sooner for it.
    build: {method: lambdamart, examples: 100000}
    features:
      collaborative: relative(collaborative, item.id)
      matrix: relative(matrix, item.id)
      learned: relative(learned, item.id)
      like_recent: relative(like_recent, item.id)
      in_progress: item.id in following
      # Which of the user's watches led to this video: 1 for the latest.
      since: rank(history, item.because ?? "")
      next_episode: video.series != "" and video.series == latest.series and video.episode == latest.episode + 1
      episode: video.episode
      genre: video.genre              # a text is a category
      same_genre: video.genre == latest.genre
      quality: video.quality
      age: age_days(video.published)
      watched: len(history)

sources:
  latest:                             # the video that the user watched last
    type: record
    key: "v_{first(history)}"
    fields: {genre: text, series: text, episode: number}

scenes:
  # GET /v1/recommend/for_you?uid=7
  for_you:
    recall: [following, collaborative, matrix, learned, {from: like_recent, take: 50}]
    fallback: [hot]
    never: [history, params.skip]
    steps:
      - model: ranker
      - cap: {by: video.series, max: 1, per: feed}
    paging: true
    fields: {title: video.title, genre: video.genre}
