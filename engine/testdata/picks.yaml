params: {ids: list, seen: list}
scenes:
  home:
    recall:
      - {from: params.ids, weight: 2}
      - {from: '["casablanca", "up"]', name: editors}
    never: [params.seen]
