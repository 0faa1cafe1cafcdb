package build

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/value"
)

// history reads "a:3 b:2".
func history(t *testing.T, text string) *value.List {
	var entries []value.Entry
	for entry := range strings.FieldsSeq(text) {
		id, score, _ := strings.Cut(entry, ":")
		x, err := strconv.ParseFloat(score, 64)
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, value.NewEntry(id, x))
	}
	return value.Heap.ListOf(entries)
}

func TestMergingHistories(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct{ stored, logged, want string }{
		"both sides stay, by time":   {"event:900 old:100", "new:500", "event:900 new:500 old:100"},
		"the later watch counts":     {"a:900 b:100", "b:500 a:200", "a:900 b:500"},
		"other units become seconds": {"event:1700000300000000 ms:1700000100000", "new:1700000200", "event:1700000300 new:1700000200 ms:1700000100"},
		"the future becomes now":     {"event:4102444801 wrong:4102444800", "new:500", "event:1800000000 wrong:1800000000 new:500"},
		"or the time in the log":     {"wrong:4102444800 old:100", "new:500 wrong:300", "new:500 wrong:300 old:100"},
		"no scores keep their place": {"event:1 b:0.5 old:0.25", "new:500 b:300", "new:500 event:300 b:300 old:0.25"},
		"a log with no times":        {"event:900", "b:0 a:0", "event:900 b:0 a:0"},
	} {
		for _, hasEvents := range []bool{false, true} {
			if got := spell(mergeHistory(history(t, c.stored), history(t, c.logged), hasEvents, now)); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		}
	}
}

func TestAListWithNoScoresKeepsTheOrderOfItsEvents(t *testing.T) {
	stored, logged := history(t, "rewatched:1 b:0.5"), history(t, "b:300 rewatched:100")
	for hasEvents, want := range map[bool]string{true: "rewatched:300 b:300", false: "b:300 rewatched:100"} {
		if got := spell(mergeHistory(stored, logged, hasEvents, time.Now())); got != want {
			t.Errorf("with events %v: got %s, want %s", hasEvents, got, want)
		}
	}
}

func spell(list *value.List) string {
	var entries []string
	for _, e := range list.Entries() {
		entries = append(entries, fmt.Sprintf("%s:%s", e.ID, value.AppendNumber(nil, e.Score)))
	}
	return strings.Join(entries, " ")
}
