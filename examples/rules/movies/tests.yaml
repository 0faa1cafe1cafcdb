tests:
  the latest watch counts most, and no watch comes back:
    scene: for_you
    params: {uid: 1}
    data: &site
      history: {1: [alien, up]}
      watched_next:
        alien: {aliens: 0.5, up: 0.4}
        up: {coco: 0.5}
      watched_with:
        alien: {heat: 0.1}
        up: {coco: 0.1, alien: 0.1}
      popular: [up, jaws]
      movie:
        alien: {title: Alien}
        aliens: {title: Aliens}
        coco: {title: Coco}
        heat: {title: Heat}
        jaws: {title: Jaws}
        up: {title: Up}
    expect: {ids: [aliens, coco, heat, jaws], fields: {coco: {because: up}}}

  an anonymous visitor gets what is popular:
    scene: for_you
    params: {uid: 2}
    data: *site
    expect: {ids: [up, jaws]}

  a film that has left the catalogue is not served:
    scene: for_you
    params: {uid: 2}
    data:
      <<: *site
      popular: [up, deleted, jaws]
    expect: {ids: [up, jaws]}

  similar leaves out the film itself:
    scene: similar
    params: {movie: up}
    data: *site
    expect: {ids: [coco, alien, jaws]}

  with no film, similar goes by the latest watch:
    scene: similar
    params: {uid: 1}
    data: *site
    expect: {ids: [heat, jaws]}

  on a busy site, today's trend leads the year's favourite:
    scene: for_you
    params: {uid: 2}
    data:
      <<: *site
      popular: {up: 2000, jaws: 1000, heat: 100}
      trending: {heat: 60, up: 5}
    expect: {ids: [heat, up, jaws]}

  on a quiet site, one watch is no trend:
    scene: for_you
    params: {uid: 2}
    data:
      <<: *site
      popular: {up: 20, jaws: 10, heat: 1}
      trending: {heat: 1}
    expect: {ids: [up, jaws, heat]}

  new films are this year's unwatched ones, with the most alike first:
    scene: new_for_you
    params: {uid: 1}
    now: &summer 2013-08-01T00:00:00Z
    data: &releases
      history: {1: [alien]}
      all_time: {alien: 9, oblivion: 5}
      popular: {alien: 9, oblivion: 5}
      movie:
        alien: {title: Alien (1979)}
        oblivion: {title: Oblivion (2013)}
        gravity: {title: Gravity (2013)}
        frozen: {title: Frozen (2013)}
        moon: {title: Moon (2009)}
        interstellar: {title: Interstellar (2014)}
      content:
        alien: {vector: [1, 0]}
        oblivion: {vector: [1, 0]}
        gravity: {vector: [1, 0.2]}
        frozen: {vector: [0.2, 1]}
        moon: {vector: [1, 0]}
        interstellar: {vector: [1, 0]}
    expect: {ids: [gravity, frozen]}

  for_you recalls a film that nobody has watched:
    scene: for_you
    params: {uid: 1}
    now: *summer
    data: *releases
    expect: {ids: [oblivion, gravity, frozen]}
