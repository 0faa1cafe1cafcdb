# A page of rows. Each row is a scene with its own rules, and all of them share one
# request's reads. A video appears only in the first row that has it. Try:
#
#   recod query browse uid=7

sources:
  watching:                           # the video that params.vid names
    {type: record, key: "v_{params.vid}", fields: {title: text}}

scenes:
  # GET /v1/recommend/browse?uid=7
  browse:
    timeout: 200ms
    rows:
      - {scene: continue_watching, title: Continue watching, limit: 5}
      - {scene: for_you, title: For you, limit: 8}
      - scene: because_you_watched
        each: take(history, 2)        # one row for each
        params: {vid: each.id}
        title: Because you watched {watching.title}
        when: not dirty_user
      - {scene: new, title: New}
      - scene: hot_in
        each: 'len(taste) > 0 ? take(taste, 2) : take(hot_groups, 2)'
        params: {genre: each.id}
        title: Hot in {each.id}

  # The only row that can show what the user has watched.
  continue_watching:
    recall: [{from: unfinished, weight: 2}, following]
    steps:
      - filter: item.id in unfinished or item.id not in history
    fields: &card {title: video.title, genre: video.genre}

  because_you_watched:
    recall: [{from: similar_live, weight: 1.5}, similar_offline]
    never: [history, dirty_videos, params.skip]
    steps: [use: rank]
    limit: 6
    fields: *card

  new:
    recall: [uploads]
    never: [history, params.skip]
    steps: [use: rank, use: trial, sort: item.status == "hit"]
    limit: 4
    fields: *card

  hot_in:
    recall: [hot_in_genre]
    never: [history, params.skip]
    steps: [use: rank]
    limit: 6
    fields: *card
