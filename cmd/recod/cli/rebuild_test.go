package cli

import (
	"fmt"
	"strings"
	"testing"
)

const wholeLog = "ann a 01, ann b 02, bob a 01, bob b 02, cy a 03, cy c 04"

func TestABuildFromALogThatWasCutShortIsRefused(t *testing.T) {
	s := emptySite(t, keyed("history", "history"), "hot: {type: list, key: hot, build: {method: hot, half_life: forever}}")
	s.build(logOf(wholeLog))
	short := logOf("ann z 05, bob z 05")
	s.expectOn(short, "build -", 1, "was last built from 6 watches, and this log has 2")
	s.expectList("hot", "", "a b c")
	s.expectList("history", "ann", "b a")

	s.expectOn(short, "build - history --overwrite", 1, "may be cut short")
	s.build(short, "history") // which only adds
	s.expectList("history", "ann", "z b a")
	s.expectOn(short, "build -", 1, "--force")

	s.build(short, "--force")
	s.expectList("hot", "", "z")
	s.expectList("history", "cy", "c a")
	s.build(logOf("dan y 06")) // half of the last is enough
	s.expectList("hot", "", "y")
}

func TestABuildRemovesWhatOnlyAnEarlierOneMade(t *testing.T) {
	s := emptySite(t, keyed("tagged", "{method: hot, by: video.tags}"))
	s.load("video", "key,tags\na,kids\nb,drama\nc,drama\n")
	s.load("tagged", "key,item\neditors,c\n")
	s.build(logOf(wholeLog))
	s.expectList("tagged", "kids", "a")

	s.load("video", "key,tags\na,horror\n")
	s.build(logOf(wholeLog))
	s.expectList("tagged", "kids", "")
	s.expectList("tagged", "horror", "a")
	s.expectList("tagged", "editors", "c") // which was loaded, not built
}

func TestNeitherAnEventNorABuildShortensALongHistory(t *testing.T) {
	s := liveSite(t)
	var history strings.Builder
	history.WriteString("key,item\n")
	for i := range 5000 {
		fmt.Fprintf(&history, "dan,old%d\n", i)
	}
	s.load("history", history.String())
	s.serve().expectPost("/v1/events/watch?id=dan&item=new", "", 204, "")
	s.expect("get history id=dan", "embedded: a list of 5,001 ids")
	s.build(liveLog + "dan,logged,2024-01-01\n")
	s.expect("get history id=dan", "embedded: a list of 5,002 ids")
}

func TestVectorsInTheCataloguesRecordsBringNoItemBack(t *testing.T) {
	s := emptySite(t, "hot: {type: list, key: hot, build: {method: hot, half_life: forever}}")
	s.save("more.yaml", `
defaults: {only: [found(video)]}
sources: {vectors: {type: record, key: "v_{item.id}", fields: {v: vector}, build: als_vectors}}`)
	s.load("video", "key,series\nb,Kept\n")
	log := logOf("ann a 01, ann b 02, bob a 01, bob b 02")
	if notes := s.build(log); !strings.Contains(notes, "no record of 1 of the items") {
		t.Errorf("the notes are %s", notes)
	}
	s.expectList("hot", "", "b")
	s.expect("get video item=b", "Kept")
	s.expect("get vectors item=b", "v  [")
}
