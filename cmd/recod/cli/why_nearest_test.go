package cli

import "testing"

func TestWhySaysWhatASearchDidWithAnItem(t *testing.T) {
	s := newSite(t)
	s.save("site.yaml", `
params: {vid: text}
sources:
  video: {type: record, key: "v_{item.id}", fields: {adult: flag, vector: vector}}
  near: {nearest: video.vector, to: params.vid, take: 1, where: not video.adult}
scenes: {home: {recall: [near]}}`)
	s.load("video", "key,adult,vector\na,false,1|0\nb,true,1|0.1\nc,false,0|1\nd,false,\n")
	s.expect("query home vid=a --why b", "the where of near leaves it out")
	s.expect("query home vid=a --why c", "it is not among the 1 nearest, which near takes")
	s.expect("query home vid=a --why d", "it has no vector for near to search")
	s.expect("query home vid=typo --why a", "near has nothing to search near, as params.vid gives no vector")
}
