package cli

import (
	"bytes"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const contentRules = `
params: {id: text}
sources:
  video: {type: record, key: "v_{item.id}", fields: {title: text, genre: text, tags: list, year: number}}
  content:
    type: record
    key: "c_{item.id}"
    fields: {vector: vector}
    build: {method: content_vectors, from: [video.title, video.genre, video.tags]}
  alike: {nearest: content.vector, to: params.id, take: 1, where: item.id != params.id, refresh: 40ms}
scenes:
  alike: {timeout: 1m, recall: [alike]}
`

// In each pair of videos, only one field is alike.
const pairedVideos = `key,title,genre,tags
toy1,Toy Story,,
toy2,TOY STORY 2: The Return,,
earth1,流浪地球,,
earth2,流浪地球之飞跃,,
west1,Unforgiven,Western,
west2,Stagecoach,western,
cat1,Whiskers,,cats|funny
cat2,Paws,,Cats
`

const oneWatch = "user,item\nann,toy1\n"

// eachContentLayout runs a test with the vectors under keys of their own, and again with them in the videos' records.
func eachContentLayout(t *testing.T, test func(t *testing.T, rules string)) {
	t.Run("apart", func(t *testing.T) { test(t, contentRules) })
	t.Run("together", func(t *testing.T) { test(t, strings.Replace(contentRules, "c_{", "v_{", 1)) })
}

func (s *site) buildContent() *site {
	s.load("video", pairedVideos)
	s.build(oneWatch)
	return s
}

func (d *daemon) awaitNearestToNew(want string) {
	d.t.Helper()
	d.eventually(want+" to be nearest to the new video", func() bool { return d.page("alike?id=new") == want })
}

func TestVideosWithLikeTitlesGenresOrTagsAreNear(t *testing.T) {
	s := siteWith(t, contentRules).buildContent()
	for _, pair := range []string{"toy", "earth", "west", "cat"} {
		s.expectList("alike", pair+"1", pair+"2")
		s.expectList("alike", pair+"2", pair+"1")
	}
}

func TestTheWeightsOfFieldsDecideWhatIsNear(t *testing.T) {
	for from, want := range map[string]string{"{video.title: 3, video.genre: 1}": "sequel", "{video.title: 1, video.genre: 3}": "rival"} {
		s := siteWith(t, strings.Replace(contentRules, "[video.title, video.genre, video.tags]", from, 1))
		s.load("video", "key,title,genre\ntoy1,Toy Story,comedy\nsequel,Toy Story,horror\nrival,Shrek,comedy\n")
		s.build(oneWatch)
		s.expectList("alike", "toy1", want)
	}
}

func TestAVideoThatIsWrittenAfterTheBuildGetsItsVector(t *testing.T) {
	eachContentLayout(t, func(t *testing.T, rules string) {
		s := siteWith(t, rules).buildContent()
		d := s.serve()
		d.write("PUT video/new", `{"title": "Stagecoach"}`)
		d.expectPage("alike?id=new", "west2")
		d.write("PATCH video/new", `{"title": "地球之飞跃"}`)
		d.expectPage("alike?id=new", "earth2")
		d.write("PATCH video/new", `{"year": 2019}`)
		d.expectPage("alike?id=new", "earth2")
		d.write("PUT video/new", `{"year": 2019}`)
		d.expectPage("alike?id=new", "")
		d.expectData("GET video/new", "", 200, "2019")

		s.load("video", "key,title\nnew,Whiskers\n")
		d.awaitNearestToNew("cat1")
		d.write("DELETE video/new", "")
		d.expectPage("alike?id=new", "")
		d.expectData("GET content/new", "", 404, "")
		d.expectData("GET video/new", "", 404, "")
	})
}

func TestAVideoWithNothingToMakeAVectorFromIsKept(t *testing.T) {
	eachContentLayout(t, func(t *testing.T, rules string) {
		d := siteWith(t, rules).buildContent().serve()
		for _, id := range []string{"new", "toy1"} {
			d.write("PUT video/"+id, "{}")
			d.expectData("GET video/"+id, "", 200, "")
			d.expectPage("alike?id="+id, "")
		}
	})
}

func TestAWrittenVideoGetsTheVectorThatABuildGaveIt(t *testing.T) {
	d := siteWith(t, contentRules).buildContent().serve()
	_, _, built := d.fetch("GET", d.admin+"/v1/sources/content/toy2", "")
	d.write("DELETE video/toy2", "")
	d.write("PUT video/toy2", `{"title": "TOY STORY 2: The Return"}`)
	d.expectData("GET content/toy2", "", 200, built)
}

func TestAnotherNodeFindsANewVideoByItsContent(t *testing.T) {
	redis := newSharedRedis(t)
	redis.site(t, contentRules).buildContent()
	writer := redis.site(t, contentRules).serve()
	reader := redis.site(t, contentRules).serve()
	writer.write("PUT video/new", `{"title": "Stagecoach"}`)
	reader.awaitNearestToNew("west2")
	writer.write("PATCH video/new", `{"title": "Paws"}`)
	reader.awaitNearestToNew("cat2")
	writer.write("DELETE video/new", "")
	reader.awaitNearestToNew("")
}

// writeOfToy1 is in the Redis command that stores the vector of toy1.
const writeOfToy1 = "\r\nset\r\n$6\r\nc_toy1\r\n"

// holdAt starts some work, and holds it up as it first sends a text to Redis. finish lets it go on, and waits for its end.
func (r *sharedRedis) holdAt(text string, work func()) (finish func()) {
	var wasHeld atomic.Bool
	held, released := make(chan struct{}), make(chan struct{})
	r.Tap(func(sent []byte) {
		if bytes.Contains(sent, []byte(text)) && wasHeld.CompareAndSwap(false, true) {
			close(held)
			<-released
		}
	})
	var working sync.WaitGroup
	working.Go(work)
	<-held
	return func() {
		close(released)
		working.Wait()
	}
}

func TestAnUnchangedVectorIsNotWrittenAgain(t *testing.T) {
	redis := newSharedRedis(t)
	d := redis.site(t, contentRules).buildContent().serve()
	var writes atomic.Int64
	redis.Tap(func(sent []byte) { writes.Add(int64(bytes.Count(sent, []byte(writeOfToy1)))) })
	d.write("PATCH video/toy1", `{"year": 1995}`)
	if writes.Load() != 0 {
		t.Error("a new year made the vector be written")
	}
	d.write("PATCH video/toy1", `{"title": "Stagecoach"}`)
	if writes.Load() != 1 {
		t.Errorf("a new title made the vector be written %d times", writes.Load())
	}
}

func TestTheLastTitleDecidesTheVectorWhenTwoNodesWriteAtOnce(t *testing.T) {
	redis := newSharedRedis(t)
	s := redis.site(t, contentRules).buildContent()
	slow := redis.site(t, contentRules).serve()
	quick := redis.site(t, contentRules).serve()
	finishSlow := redis.holdAt(writeOfToy1, func() { slow.expectData("PATCH video/toy1", `{"title": "Whiskers"}`, 204, "") })
	quick.write("PATCH video/toy1", `{"title": "Stagecoach"}`)
	finishSlow()
	s.expectList("alike", "toy1", "west2")
}

func TestABuildDoesNotUndoTheWritesThatAreMadeWhileItRuns(t *testing.T) {
	eachContentLayout(t, func(t *testing.T, rules string) {
		redis := newSharedRedis(t)
		s := redis.site(t, rules).buildContent()
		d := redis.site(t, rules).serve()

		s.save("site.yaml", strings.Replace(rules, "method: content_vectors", "method: content_vectors, length: 256", 1))
		// A build saves its vocabulary after it has read the catalogue, and before it writes the vectors.
		finishBuild := redis.holdAt(":learnt", func() { s.expectOn(oneWatch, "build -", 0, "") })
		d.write("PATCH video/toy1", `{"title": "Stagecoach"}`)
		d.write("PUT video/new", `{"title": "Whiskers"}`)
		d.write("DELETE video/earth1", "")
		finishBuild()

		s.expectList("alike", "toy1", "west2")
		s.expectList("alike", "new", "cat1")
		s.expectList("alike", "earth1", "")
	})
}

func TestContentVectorsKeepTheirLengthUntilTheNextBuild(t *testing.T) {
	eachContentLayout(t, func(t *testing.T, rules string) {
		s := siteWith(t, rules).buildContent()
		s.save("site.yaml", strings.Replace(rules, "method: content_vectors", "method: content_vectors, length: 256", 1))
		s.load("video", "key,title\nnew,Stagecoach\n")
		s.expect("check --connect", "9 vectors of 128 numbers")
		s.build(oneWatch)
		s.expect("check --connect", "9 vectors of 256 numbers")
		s.expectList("alike", "new", "west2")
	})
}

func TestPruningVideosRemovesTheirContentVectors(t *testing.T) {
	eachContentLayout(t, func(t *testing.T, rules string) {
		s := siteWith(t, rules).buildContent()
		s.expectOn(strings.Replace(pairedVideos, "cat2,Paws,,Cats\n", "", 1), "load video - --prune", 0, "pruned 1 key")
		s.expect("check --connect", "7 vectors")
	})
}

func TestContentVectorsAreBuiltWithoutALog(t *testing.T) {
	catalogueOnly, _, _ := strings.Cut(contentRules, "  content:")
	for _, line := range []string{"build", "build content"} {
		s := siteWith(t, catalogueOnly+"scenes: {none: {recall: [unused]}}")
		s.save("unused.yaml", "sources: {unused: {type: list, key: unused}}")
		s.load("video", pairedVideos)
		s.save("site.yaml", contentRules)
		s.expect("check --connect", "is empty: load video if you have not, and run `recod build content`")
		s.expect(line, "built content by content_vectors: 8 vectors")
		s.expectList("alike", "toy1", "toy2")
	}
}

func TestABuildWithoutALogMayFollowOneWithALog(t *testing.T) {
	siteWith(t, contentRules).buildContent().expect("build", "8 vectors")
}

func TestABuildWithoutALogSaysWhatItLacks(t *testing.T) {
	s := siteWith(t, contentRules)
	s.save("hot.yaml", "sources: {hot: {type: list, key: hot, build: hot}}")
	s.expectFailure("build", 2, "name a log, or give --journal: hot is built from one")
	s.expectFailure("build content hot", 2, "hot is built from one")
	s.expectFailure("build content", 1, "it has no records: run `recod load video FILE` first")
}

func TestWritesKeepToTheOptionsOfTheStoredVectorsUntilTheNextBuild(t *testing.T) {
	const from = "[video.title, video.genre, video.tags]"
	for _, edited := range []string{"[video.genre]", "{video.title: 1, video.genre: 9, video.tags: 1}", from + ", length: 256"} {
		for _, isBuilt := range []bool{false, true} {
			s := siteWith(t, contentRules)
			s.load("video", pairedVideos)
			if isBuilt {
				s.expect("build", "8 vectors")
			}
			s.save("site.yaml", strings.Replace(contentRules, from, edited, 1))
			s.load("video", "key,title,genre\ncopy,Stagecoach,western\n")
			d := s.serve()
			_, _, original := d.fetch("GET", d.admin+"/v1/sources/content/west2", "")
			d.expectData("GET content/copy", "", 200, original)
			s.expectOn("", "check --connect", 0, "were made with {from: {video.genre: 1, video.tags: 1, video.title: 1}, length: 128}, and the rules have")

			s.expect("build", "built content")
			if _, _, notes := s.run("", "check", "--connect"); notes != "" {
				t.Errorf("after the build, check notes: %s", notes)
			}
		}
	}
}

func TestRemovingAFieldOfTheStoredVectorsAsksForABuild(t *testing.T) {
	s := siteWith(t, contentRules).buildContent()
	s.save("site.yaml", strings.NewReplacer("genre: text, ", "", "video.genre, ", "").Replace(contentRules))
	const upload = "key,title\nnew,Stagecoach\n"
	s.expectOn(upload, "load video -", 1, "until you run `recod build content`: the stored vectors were made from video.genre")
	s.expectFailure("check --connect", 1, "no longer a text or list field: run `recod build content`")
	s.expect("delete video toy1", "deleted 1 of 1")
	s.expect("build content", "8 vectors")
	s.load("video", upload)
	s.expectList("alike", "new", "west2")
}

func TestABuildRemovesTheWrittenVectorsThatItsFieldsDoNotGive(t *testing.T) {
	eachContentLayout(t, func(t *testing.T, rules string) {
		s := siteWith(t, rules)
		s.load("video", pairedVideos)
		s.save("site.yaml", strings.Replace(rules, "video.title, video.genre, video.tags", "video.genre", 1))
		s.expect("build", "2 vectors")
		s.expect("check --connect", "for 2 vectors")
	})
}
