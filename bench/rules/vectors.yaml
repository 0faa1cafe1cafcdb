# The neighbours of a video. The param is called uid because the benchmarks' client sends that name.
params: {uid: text}

sources:
  video: {type: record, key: "v_{item.id}", fields: {vector: vector}}
  near: {nearest: video.vector, to: params.uid, take: 100}

scenes:
  near: {recall: [near], limit: 100, timeout: 5s}
