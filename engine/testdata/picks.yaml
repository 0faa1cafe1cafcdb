params: {ids: list, seen: list}
scenes:
  home:
    timeout: 10s
    recall:
      - {from: params.ids, weight: 2}
      - {from: '["casablanca", "up"]', name: editors}
    never: [params.seen]
