# What to do with the data. This is the file to edit: with the demo running, try
# changing a weight, or add `- filter: video.genre == "food"` to the steps, and
# ask again. Expressions are expr: https://expr-lang.org

# One user in five gets a stronger pull towards new videos. The arm comes from a
# hash of ukey, so every node agrees on it, and the response names it.
# `recod experiment freshness` compares the arms by these goals, from the journal.
experiments:
  freshness:
    by: ukey
    arms: {control: 80, fresh: 20}
    goals:                            # the first decides, and the others guard
      watches: {count: watch}
      click_rate: {count: watch, per: shown}
      complaints: {count: not_interested, less_is_better: true}

# Step lists that scenes share.
steps:
  rank:
    # Leave out what was shown five times and never watched. Counts fade from the
    # moment they are made, so five showings count as a little under 5.
    - filter: score(shown, item.id) < 4.5
      on_error: keep                  # only a preference: do without it if it fails

    # Cluster episodes by series, and keep the best of each. A film's series is
    # empty, which counts as no value.
    - cap: {by: video.series, max: 1, per: feed}

    # `set` names a value for the later steps and for `fields`.
    - set:
        freshness: exp(-age_days(video.published) / 90)

    # `score` replaces item.score, and orders by it.
    - score: item.score * (0.5 + video.quality) * (1 + 0.5 * item.freshness)

  # A new upload is on trial until it has proved twice as good as the usual video.
  trial:
    - set:
        clicks: score(upload_clicks, item.id)
        skips: max(score(upload_skips, item.id), 0)
        proved: item.clicks >= 10 and item.clicks > 2 * usual_rate * (item.clicks + item.skips)
        status: 'item.source != "uploads" ? nil : item.proved ? "hit" : "trial"'
        # This starts at a half, so an upload that has had few showings is tried first.
        hoped_rate: (1 + item.clicks) / (2 + item.clicks + item.skips)
    - score: 'item.status == "trial" ? item.score * item.hoped_rate / usual_rate : item.score'

# `never` and `only` are guarantees: they hold for the fallback too. These hold in
# every scene, beside its own. A video with no record cannot pass, so it is dropped.
defaults:
  never: [takedown, disliked]
  only:
    - params.region in video.regions

scenes:
  # GET /v1/recommend/home?uid=7
  home:
    timeout: 200ms                    # the answer comes by then, with whatever arrived

    # The lists are merged by rank: an id scores weight / (60 + rank) in each list
    # that has it, so lists whose scores mean different things can be mixed.
    recall:
      - {from: following, take: 3, weight: 4}
      - collaborative
      - matrix
      - learned
      - {from: like_recent, take: 50, weight: 0.8}
      - uploads                       # last, so that it is the source only of what no other list has

    # Read only if the page is short, as it is for anonymous visitors and dirty users.
    fallback: [hot]
    never: [history, dirty_videos, params.skip]

    steps:
      - filter: video.quality > 0.2
      - use: rank
      - score: item.score * (1 + 2 * item.freshness)
        when: experiments.freshness == "fresh"

      - use: trial
      - cap: {by: item.status, max: 2}   # two on trial and two hits; other videos have no status

      # The strategies take turns by these shares, each with its best video, in an
      # order that is drawn from the request's seed.
      - blend:
          shares: {following: 2, collaborative: 2, matrix: 2, learned: 2, like_recent: 1, uploads: 1}
          random: true

      - sort: item.status == "hit"    # hits go first

      # No genre twice in any three positions, as far as the candidates allow.
      - spread: {by: video.genre, window: 3, max: 1}

    limit: 20
    paging: true                      # each page has the cursor of the next
    fields: {title: video.title, genre: video.genre, picked_by: item.picked_by}

  # GET /v1/recommend/watch_next?uid=7&vid=v42
  watch_next:
    recall:
      - {from: similar_live, weight: 3}
      - {from: similar_offline, weight: 2}
      - {from: collaborative, take: 20, weight: 0.5}
    fallback: [hot]
    never: [history, dirty_videos, params.skip, params.vid]
    steps:
      - use: rank
      - diversify: {by: video.genre, strength: 0.2}
    limit: 10
    fields: {title: video.title, genre: video.genre}
