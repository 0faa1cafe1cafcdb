package journal

import (
	"fmt"
	"testing"
)

// matcherOf returns a matcher for the users user-0, user-1 and so on, all of one site.
func matcherOf(t testing.TB, users int) matcher {
	groups := make([]map[string]any, users)
	for i := range groups {
		groups[i] = params{"uid": fmt.Sprint("user-", i), "site": "kids"}
	}
	m, err := newMatcher(declared, groups)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func lineOf(uid string) []byte {
	return []byte(encoded(0, &Line{Event: "watch", Params: params{"uid": uid, "site": "kids"}, Items: []string{"user-1"}}))
}

func TestALineIsComparedOnlyWithItsOwnUser(t *testing.T) {
	m := matcherOf(t, 1000)
	if len(m.indexes) != 1 || len(m.indexes[0].groups) != 1000 {
		t.Fatal("the groups are not indexed by uid alone")
	}
	if !m.cannotMatch(lineOf("user-1000")) {
		t.Error("another user's line has to be parsed")
	}
	theirs := lineOf("user-999")
	cutAndContinued := append([]byte(lineStart+`","params":{"uid":"user-999`), lineOf("other")...)
	for _, line := range [][]byte{theirs, theirs[:len(theirs)-5], cutAndContinued, []byte(lineStart + `","params":{"site":"kids","uid" : "user-5"}}`)} {
		if matches, err := m.matchesJournalLine(line); !matches || err != nil {
			t.Errorf("%s does not match: %v", line, err)
		}
	}
}

func TestARequestIDNeitherHidesALineNorMakesItMatch(t *testing.T) {
	m := matcherOf(t, 2)
	for _, id := range []string{"user-1", "uid", `"uid":"user-1"}`, `\`} {
		for uid, want := range map[string]bool{"user-1": true, "other": false} {
			line := encoded(0, &Line{Event: "watch", Params: params{"uid": uid, "site": "kids"}, RequestID: id})
			if matches, err := m.matchesJournalLine([]byte(line)); matches != want || err != nil {
				t.Errorf("%s gives %v, %v", line, matches, err)
			}
		}
	}
}

func BenchmarkMatchALine(b *testing.B) {
	for _, users := range []int{2, 1000} {
		b.Run(fmt.Sprint(users, " users"), func(b *testing.B) {
			m, line := matcherOf(b, users), lineOf("user-x")
			for b.Loop() {
				_, _ = m.matchesJournalLine(line)
			}
		})
	}
}
