package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// journalOf writes a journal of "user event item..." lines, with commas between them, and returns its path.
func (s *site) journalOf(events string) string {
	var lines string
	at := time.Now().Add(-time.Hour).UTC()
	for event := range strings.SplitSeq(events, ",") {
		words := strings.Fields(event)
		at = at.Add(time.Second)
		items, _ := json.Marshal(words[2:])
		lines += fmt.Sprintf(`{"v":1,"logged":%q,"time":%[1]q,"event":%q,"params":{"id":%q},"items":%s}`+"\n",
			at.Format(time.RFC3339), words[1], words[0], items)
	}
	file := filepath.Join(s.t.TempDir(), "lines.jsonl")
	s.must(os.WriteFile(file, []byte(lines), 0o600))
	return file
}

func TestAShortJournalDoesNotReplaceAFullBuild(t *testing.T) {
	s := siteWithEvents(t, "{watch: []}", keyed("history", "history"), "hot: {type: list, key: hot, build: hot}")
	s.build(logOf("ann a 01, bob a 01, bob b 01"))
	line := "build --journal " + s.journalOf("cy watch c") + " hot"
	s.expectFailure(line, 1, "hot was last built from 3 watches")
	s.expectList("hot", "", "a b")
	s.expect(line+" --force", "built hot")
	s.expect(line, "built hot")
}

func TestAJournalLeavesAloneWhatEventsKeep(t *testing.T) {
	s := siteWithEvents(t, "{watch: [prepend: history, {add: viewers, when: item.id not in history}, add: fresh, add: stats.watches]}",
		keyed("history", "history"), keyed("nightly", "history"),
		"viewers: {type: list, key: viewers, half_life: forever}", "fresh: {type: list, key: fresh, half_life: forever}")
	s.save("stats.yaml", `sources: {stats: {type: record, key: "s_{item.id}", fields: {title: text, watches: {type: number, half_life: forever}}}}`)
	s.load("stats", "key,title\na,A\n")
	// Ann has deleted b from her history, and had watched a before the journal began.
	s.load("history", fmt.Sprintf("key,item,score\nann,a,%d\n", time.Now().Unix()-60))
	s.load("nightly", "key,item\nann,z\n")
	s.load("viewers", "item,score\nb,1\n")
	line := "build --journal " + s.journalOf("ann watch b, ann watch a")
	s.expectOn("", line, 0, "left history and viewers alone")
	s.expectList("history", "ann", "a")
	s.expectList("viewers", "", "b:1")
	s.expectList("fresh", "", "a:1 b:1")
	s.expectList("nightly", "ann", "a b z")
	s.expectOn("", line, 0, "left history, viewers, fresh and stats alone")

	s.expect(line+" history", "built history")
	s.expectList("history", "ann", "a b")
	s.expect(line+" --overwrite", "built viewers")
}

func TestAJournalsPageWithNoItemsIsValid(t *testing.T) {
	s := siteWithEvents(t, "{watch: {prepend: history}, shown: {add: shown}}", keyed("history", "history"), counterOf("shown", "half_life: 1d"))
	status, _, notes := s.run("", "build", "--journal", s.journalOf("ann watch a, ann shown"))
	if status != 0 || strings.Contains(notes, "invalid") {
		t.Errorf("status %d: %s", status, notes)
	}
}

func TestEvalOfAJournalOfOneWatch(t *testing.T) {
	s := siteWithEvents(t, "{watch: {prepend: history}}", keyed("history", "history"))
	s.expectFailure("eval --journal "+s.journalOf("ann watch a"), 1, "too little data to evaluate: the log has only 1 watch")
}
