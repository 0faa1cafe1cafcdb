package cli

import "testing"

func TestPruneRemovesTheKeysThatTheFileLacks(t *testing.T) {
	s := newSite(t)
	s.save("more.yaml", `
sources:
  views: {type: text, key: "v_views_{item.id}"}
  other: {type: list, key: v_list}`)
	s.load("views", "key,value\na,7\n")
	s.load("other", "item\nx\n")
	s.load("video", "key,title\nb,B\nd,D\n")

	s.expectOn("key,title\na,A\nb,B\nc,C\n", "load video - --prune", 0, "pruned 1 key")
	s.expect("get video item=d", "absent")
	s.expect("get video item=c", "C")
	s.expect("get views item=a", "7")
	s.expect("get other", "x")

	s.expectOn("key,title\na,A2\n", "load video - --prune", 1, "the file lacks 2 of the 3 stored keys of video, so it may be cut short")
	s.expectOn("key,title\n", "load video - --prune", 1, "")
	s.expectOn("key,title\na,A2\n,\"\n", "load video - --prune --force", 1, "nothing was changed")
	s.expect("get video item=b", "B")
	s.expectOn("key,title\na,A2\n", "load video - --force", 2, "--force needs --prune")
	s.expectOn("key,title\na,A2\n", "load video - --prune --force", 0, "pruned 2 keys")
	s.expect("get video item=b", "absent")
	s.expect("get video item=a", "A2")
}

func TestPruneRefusesToTakeAnotherSourcesFields(t *testing.T) {
	s := newSite(t)
	s.save("more.yaml", `sources: {stats: {type: record, key: "v_{item.id}", fields: {views: number}}}`)
	s.expectOn("key,views\na,1\n", "load stats - --prune", 1, `such as "c", that also hold the fields of another source`)
	s.expect("get video item=c", "<b>C</b>")
}
