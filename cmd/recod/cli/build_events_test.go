package cli

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
)

// siteWithEvents is an emptySite that has these events, and a param for how long a watch lasted.
func siteWithEvents(t *testing.T, events string, sources ...string) *site {
	s := emptySite(t, sources...)
	s.save("events.yaml", "params: {seconds: number}\njournal: {keep: 30d}\nevents: "+events)
	return s
}

func counterOf(name, options string) string {
	return fmt.Sprintf(`%s: {type: list, key: "%[1]s_{params.id}", %s}`, name, options)
}

// eventsOf reads "user event item age" rows, with commas between them. An age is in days. A row may end with its seconds.
func eventsOf(rows string) string {
	log := "user,event,item,time,seconds\n"
	now := time.Now().Unix()
	for row := range strings.SplitSeq(rows, ",") {
		cells := append(strings.Fields(row), "")[:5]
		days, _ := strconv.ParseFloat(cells[3], 64)
		cells[3] = fmt.Sprint(now - int64(days*86_400))
		log += strings.Join(cells, ",") + "\n"
	}
	return log
}

func (s *site) expectNote(notes, want string) {
	s.t.Helper()
	if !strings.Contains(notes, want) {
		s.t.Errorf("the notes lack %q:\n%s", want, notes)
	}
}

func TestMethodsLearnFromTheirEvents(t *testing.T) {
	s := siteWithEvents(t, "{watch: {prepend: history}, like: {prepend: likes}, shown: []}",
		keyed("history", "history"), keyed("likes", "history"),
		"hot: {type: list, key: hot, build: {method: hot, half_life: forever}}",
		"loved: {type: list, key: loved, build: {method: hot, half_life: forever, events: [like, share, lkie]}}")
	log := eventsOf("ann shown x 5, ann watch a 4, ann like a 3, bob watch b 3, bob watch a 2, bob share b 1, cy share b 1, bob scroll y 1")
	notes := s.build(log)
	s.expectNote(notes, `skipped the events that the rules do not know: "scroll" (1 row).`)
	s.expectNote(notes, "loved also learns from lkie, which the log does not have")
	s.expectList("history", "ann", "a")
	s.expectList("likes", "bob", "")
	s.expectList("likes", "ann", "a")
	s.expectList("hot", "", "a:2 b:1")
	s.expectList("loved", "", "b:2 a:1")

	s.build(log, "hot", "--event", "none")
	s.expectList("hot", "", "a:2 b:2 x:1 y:1")
	s.expectOn(eventsOf("ann play a 1"), "build -", 1, "the log has none of the events that it learns from")
}

func TestRulesMayCallAWatchSomethingElse(t *testing.T) {
	s := siteWithEvents(t, "{play: {prepend: history}, shown: []}", keyed("history", "history"), "hot: {type: list, key: hot, build: hot}")
	s.build(eventsOf("ann play a 2, ann shown b 1"))
	s.expectList("hot", "", "a")
	s.build(logOf("ann c 01"))
	s.expectList("history", "ann", "a c")
	s.build(eventsOf("ann play d 1.5, ann watch e 1"))
	s.expectList("hot", "", "e")
	s.expectList("history", "ann", "e d a c")
}

func TestListsOfAnEarlierReleaseDoNotChangeUnasked(t *testing.T) {
	s := emptySite(t, `hot: {type: list, key: hot, build: hot}`)
	s.build(logOf("ann a 01"))
	db, err := sql.Open("sqlite", filepath.Join(s.data, "embedded.db"))
	s.must(err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `update kv set value = cast(replace(value, '"reads_events":true,', '') as blob)
		where instr(cast(key as text), 'build.record')`)
	s.must(err)
	log := eventsOf("ann watch a 2, ann like b 1")
	s.expectOn(log, "build -", 1, "hot was last built by a release that took every row as a watch")
	s.build(log, "--event", "event")
	s.build(log)
	s.expectList("hot", "", "a")
}

func TestChoosingAndWeighingRows(t *testing.T) {
	s := emptySite(t, keyed("history", "history"), "hot: {type: list, key: hot, build: {method: hot, half_life: forever}}")
	log := eventsOf("ann watch a 5 10, bob watch a 4 20, bob watch b 3 90, bob watch b 2 40, bob watch c 1 0, cy watch d 1")
	s.build(log, "--weight", "(row.seconds ?? 5) / 10")
	s.expectList("hot", "", "b:9 a:3 d:0.5")
	s.expectList("history", "bob", "c b a")
	s.expectNote(s.build(log, "hot", "--where", "row.seconds >= 20"), "skipped 3 rows by --where")
	s.expectList("hot", "", "a:1 b:1")
	s.expectOn(log, "build - --weight row.seconds", 1, "standard input:7: --weight: a cell that it needs is blank")
	s.expectOn(log, "build - --where row.rating>3", 1, `there is no column "rating"`)
}

func TestOnlyTheRowsThatAMethodLearnsFromAreWeighed(t *testing.T) {
	s := siteWithEvents(t, "{watch: [], shown: [], like: []}", "hot: {type: list, key: hot, build: {method: hot, half_life: forever}}",
		"loved: {type: list, key: loved, build: {method: hot, events: [like]}}")
	s.build(eventsOf("ann shown a 2, ann watch a 1 30"), "--weight", "row.seconds")
	s.expectList("hot", "", "a:30")
	s.expectOn(eventsOf("ann like a 2, ann watch a 1 30"), "build - --weight row.seconds", 1, "a cell that it needs is blank")
}

func TestAListOfDislikes(t *testing.T) {
	const events = "{watch: {prepend: history}, dislike: {prepend: disliked}}"
	log := eventsOf("ann watch a 2, ann dislike b 1")
	s := siteWithEvents(t, events, keyed("history", "history"), `disliked: {type: list, key: "no_{params.id}"}`)
	s.expectNote(s.build(log), "disliked does not get the log's dislike events: to fill it, add `build: history`")

	s = siteWithEvents(t, events, keyed("history", "history"), keyed("disliked", "history"))
	s.build(log)
	s.build(logOf("ann c 01"))
	s.expectList("disliked", "ann", "b")
	s.build(logOf("ann d 01"), "disliked")
	s.expectList("disliked", "ann", "b d")
}

func TestWaysToWriteItems(t *testing.T) {
	s := siteWithEvents(t, "{watch: [], shown: {add: shown}}", keyed("history", "history"), counterOf("shown", "half_life: forever"))
	for user, c := range map[string]struct{ cell, flag string }{
		"ann": {`a|b`, ""}, "bob": {`"[""a"",""b""]"`, ""}, "cy": {`"a,b"`, "--list-separator ,"},
	} {
		s.build("user,event,items\n"+user+",shown,"+c.cell+"\n", strings.Fields(c.flag)...)
		s.expectList("shown", user, "b:1 a:1")
	}
	s.expectOn("user,items,time\nann,\"a,b\",2024-01-01\n", "eval - --list-separator ,", 1, "only 2 watches")
}

func TestARetriedRowCountsOnce(t *testing.T) {
	s := siteWithEvents(t, "{watch: [], shown: {add: shown}}", keyed("history", "history"), counterOf("shown", "half_life: forever"))
	notes := s.build(`user,event,items,time,event_id
ann,shown,a|b,2024-01-01 10:05:00,1
ann,shown,a|b,2024-01-01 10:20:00,1
ann,shown,a|b,2024-01-01 10:00:00,1
ann,shown,a,2024-01-01 10:00:00,1
bob,shown,a,2024-01-01 10:00:00,1
bob,shown,a,2024-01-01 10:00:00,1.5e+30
bob,shown,a,2024-01-01 10:00:00,
bob,shown,a,2024-01-01 10:00:00,
`)
	s.expectNote(notes, "skipped 2 rows with a repeated event_id")
	s.expectList("shown", "ann", "a:3 b:2")
	s.expectList("shown", "bob", "a:4")
}

func TestTheDemoIsBuiltWithNoNote(t *testing.T) {
	d := start(t, "demo", "--data", t.TempDir(), "--visits", "0")
	if printed := d.printed(); strings.Contains(printed, "note:") {
		t.Error(printed)
	}
}

const countingEvents = `
  shown: {add: shown}
  watch:
    - prepend: history
    - add: trending
    - remove: shown
    - {add: taste, id: video.tags, amount: (params.seconds ?? 60) / 60}
    - {add: after, key: "take(history, 1)"}
    - {add: viewers, when: item.id not in history}`

func countingSite(t *testing.T) *site {
	s := siteWithEvents(t, countingEvents, keyed("history", "history"),
		"trending: {type: list, key: trending, half_life: 1d}", "viewers: {type: list, key: viewers, half_life: forever}",
		counterOf("shown", "half_life: forever"), counterOf("taste", "half_life: forever"), counterOf("after", "half_life: forever"))
	s.load("video", "key,tags\na,x\nb,x|y\n")
	return s
}

func TestBuildingCounters(t *testing.T) {
	s := countingSite(t)
	log := eventsOf("bob watch b 1, ann shown a 4, ann shown b 4, ann shown c 4, ann shown c 3.5, ann watch a 3 120, ann watch b 2, " +
		"bob watch a 2, ann watch a 1.99999")
	for range 2 {
		s.build(log)
		s.expectList("trending", "", "b:0.75 a:0.625")
		s.expectList("shown", "ann", "c:2")
		s.expectList("taste", "ann", "x:4 y:1")
		s.expectList("after", "a", "b:2")
		s.expectList("after", "b", "a:1")
		s.expectList("viewers", "", "b:2 a:2")
	}

	// The stored counts stand for events that came after a shorter log was exported.
	shorter := eventsOf("ann shown c 4, ann shown d 4, ann shown e 4, ann shown e 4, ann shown e 4")
	s.build(shorter, "shown")
	s.expectList("shown", "ann", "e:3 c:2 d:1")
	s.expectOn(eventsOf("ann shown c 4"), "build - shown --overwrite", 1, "the log may be cut short")
	s.build(shorter, "shown", "--overwrite", "--force")
	s.expectList("shown", "ann", "e:3 d:1 c:1")
	s.build(eventsOf("bob shown a 4, ann watch e 3, ann watch d 5"), "shown")
	s.expectList("shown", "ann", "d:1 c:1") // d was shown again after that watch
	s.expectOn(shorter, "build - taste", 1, "the log has none of the events that add to it")
	s.expectOn("user,item\nann,a\n", "build - trending", 1, "its counts fade or expire, and the log has no times")
}

func TestFewerDislikesDoNotRefuseABuild(t *testing.T) {
	s := siteWithEvents(t, "{watch: {prepend: history}, dislike: {prepend: disliked}}", keyed("history", "history"), keyed("disliked", "history"))
	watches := "ann watch a 5, ann watch b 5, ann watch c 5, ann watch d 5"
	s.build(eventsOf(watches + ", ann dislike x 5, ann dislike y 4, bob dislike x 4"))
	s.build(eventsOf(watches + ", ann dislike z 1"))
	s.expectList("disliked", "ann", "z y x")
	s.expectOn(eventsOf("ann watch a 5, ann dislike z 1"), "build -", 1, "the log may be cut short")
}

func TestABuildFollowsACounterDown(t *testing.T) {
	s := siteWithEvents(t, "{watch: [], like: {add: likes}, unlike: {add: likes, amount: -1}}", "likes: {type: list, key: likes, half_life: forever}")
	liked := "ann like a 5, bob like a 5, cho like a 5"
	s.build(eventsOf(liked))
	s.build(eventsOf(liked + ", ann unlike a 4, bob unlike a 4"))
	s.expectList("likes", "", "a:1")
}

func TestAnActionReadsTheListsOfTheSameBuild(t *testing.T) {
	s := siteWithEvents(t, "{watch: {add: rising, when: 'item.id in take(top, 1)'}}",
		"top: {type: list, key: top, build: hot}", "rising: {type: list, key: rising, half_life: forever}")
	s.build(eventsOf("ann watch a 1, bob watch a 1, bob watch b 1"))
	s.expectList("rising", "", "a:2")
}

func TestCountersInTheCatalogueKeepItsFields(t *testing.T) {
	addr := testservers.For(t, testservers.Redis).Address
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", fmt.Sprintf(`
stores: {main: {type: redis, servers: [%q]}}
params: {ids: list}
sources:
  video: {type: record, key: "v_{item.id}", tiers: [main], fields: {length: number, minutes: {type: number, half_life: forever}}}
events: {watch: {add: video.minutes, amount: video.length}}
scenes: {home: {recall: [{name: ids, from: params.ids}], only: [found(video)], timeout: 1m, fields: {length: video.length, minutes: video.minutes}}}
`, addr))
	s.load("video", "key,length\na,30\nb,5\n")
	for range 2 {
		s.expectOn(logOf("ann a 01, bob a 02, bob gone 02"), "build -", 0, "built video from its events: 1 record")
	}
	s.expect("query home ids=a,gone --json", `"fields":{"length":30,"minutes":60}}]`)
}

func TestInvalidEventsOfALog(t *testing.T) {
	s := siteWithEvents(t, "{watch: {add: minutes, amount: params.seconds / 60}}", "minutes: {type: list, key: minutes, half_life: forever}")
	s.expectNote(s.build(eventsOf("ann watch a 2 90, bob watch a 1")), `did not run the actions of 1 invalid event, such as the watch by "bob"`)
	s.expectList("minutes", "", "a:1.5")
	s.expectOn(logOf("ann a 01"), "build -", 1, "the events use the param seconds, for which the log has no values")
}

func TestABuildBringsBackNothingThatAnEventRemoved(t *testing.T) {
	s := siteWithEvents(t, "{watch: {prepend: history}, forget: {remove: history}}", keyed("history", "history"))
	s.build(eventsOf("ann watch a 9, ann watch b 8, bob watch a 8"))
	s.build(eventsOf("ann watch c 7, ann watch d 6, ann forget a 5, ann forget c 4, ann forget d 3, ann watch d 2, bob forget a 1, cy forget a 1"))
	s.expectList("history", "ann", "d b")
	s.expectList("history", "bob", "")
}

func TestABuiltHistoryFollowsItsActions(t *testing.T) {
	s := siteWithEvents(t, `{watch: [{prepend: history, when: params.seconds > 30}, {prepend: series, id: video.series}]}`,
		keyed("history", "history"), keyed("series", "history"))
	s.load("video", "key,series\na,A\nb,B\nc,A\n")
	s.build(eventsOf("ann watch a 3 60, ann watch b 2 60, ann watch c 1 5, ann watch a 1 5"))
	s.expectList("history", "ann", "b a")
	s.expectList("series", "ann", "A B")
}

func TestABuildBringsBackNoExpiredKey(t *testing.T) {
	s := siteWithEvents(t, "{watch: [prepend: history, add: seen]}",
		counterOf("history", "build: history, expires: 10d"), counterOf("seen", "half_life: forever, expires: 10d"))
	const almost = 10 - 3.0/86_400
	s.build(eventsOf(fmt.Sprint("gone watch a 11, back watch a 30, back watch b 15, back watch c 9, steady watch a 17, steady watch b 9, ",
		"going watch a ", almost)))
	for user, want := range map[string]string{"gone": "", "back": "c b", "steady": "b a"} {
		s.expectList("history", user, want)
		s.expectList("seen", user, want)
	}
	for _, source := range []string{"history", "seen"} {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			if _, page, _ := s.run("", "query", source, "id=going", "--json"); idsIn(page) == "" {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("the build gave the key of %s a new life", source)
			}
		}
	}
}

func TestBuildingFromJournals(t *testing.T) {
	var folders []string
	for _, user := range []string{"ann", "bob"} {
		node := countingSite(t)
		d := node.serve()
		d.sendEvent("shown", fmt.Sprintf(`{"id": %q, "items": ["a", "b", "c"]}`, user))
		d.sendEvent("watch", fmt.Sprintf(`{"id": %q, "item": "a", "seconds": 180}`, user))
		d.sendEvent("watch", `{"item": "b"}`)
		d.page("trending")
		d.eventually("the journal has the events", func() bool {
			_, _, notes := node.run("", "build", "--journal", "history")
			return strings.Contains(notes, "read 5 rows")
		})
		folders = append(folders, filepath.Join(node.data, "journal"))
	}

	s := countingSite(t)
	s.expectFailure("build --journal", 1, "has no journal")
	s.expectFailure("build --journal --user uid", 2, "cannot go with a journal")
	s.expectFailure("build --journal "+folders[0]+" --where row.second>1", 1, `did you mean "seconds"?`)
	s.expect("build --journal "+strings.Join(folders, " "), "built history by history: 2 lists with 2 entries")
	s.expectList("viewers", "", "b:2 a:2")
	s.expectList("taste", "bob", "x:3")
	s.expectList("shown", "ann", "c:1 b:1")

	s.expect("build "+folders[0]+` shown --overwrite --force --where row.item!="c"`, "1 list with 1 entry")
	s.expectList("shown", "ann", "b:1")
}

func TestAJournalsUsersFillTheKeyAsItsEventsDid(t *testing.T) {
	s := siteWithEvents(t, "{watch: []}", `history: {type: list, key: "history_{lower(params.id)}", build: history}`)
	line := fmt.Sprintf(`{"v":1,"logged":%q,"time":%[1]q,"event":"watch","params":{"id":"ANN"},"items":["a"]}`+"\n", time.Now().UTC().Format(time.RFC3339))
	file := filepath.Join(t.TempDir(), "lines.jsonl")
	s.must(os.WriteFile(file, []byte(line), 0o600))
	s.expect("build --journal "+file, "1 list")
	s.expectList("history", "ann", "a")
}
