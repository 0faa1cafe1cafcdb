tests:
  only the caller's films are served, and in the caller's order until there is a model:
    scene: rerank
    params: {uid: u1, films: [up, alien]}
    expect: {ids: [up, alien]}

  the page is still served if the model fails:
    scene: rerank
    params: {uid: u1, films: [up, alien]}
    failing: [ranker]
    expect: {ids: [up, alien], degraded: [ranker]}
