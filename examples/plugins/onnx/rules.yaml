# A feed that is ranked by an ONNX model. Run `make`, and then `recod test`.

plugins:
  ranker:
    python: plugin.py
    watch: [model.onnx]
    processes: 2                        # Each process scores one batch at a time.

sources:
  hot: {type: list, key: hot}
  video:
    type: record
    key: "v_{item.id}"
    fields: {quality: number, popularity: number, published: time}

scenes:
  home:
    recall: [hot]
    steps:
      - plugin:
          name: ranker
          inputs:
            quality: video.quality
            popularity: video.popularity
            age: max(age_days(video.published), 0)

tests:
  the model prefers good videos, and new ones:
    scene: home
    now: 2026-01-31
    data:
      hot: [poor, good, new]
      video:
        poor: {quality: 0.1, popularity: 0.5, published: 2026-01-01}
        good: {quality: 0.9, popularity: 0.5, published: 2026-01-01}
        new: {quality: 0.9, popularity: 0.5, published: 2026-01-31}
    expect: {ids: [new, good, poor]}
