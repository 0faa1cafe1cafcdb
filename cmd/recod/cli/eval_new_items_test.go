package cli

import (
	"strings"
	"testing"

	"github.com/recod/recod/train/eval"
)

// newItemsLog has watches of three kinds of item. x and y are new at the cut, but only the first watches of x, and that of y, are of an
// item that is new at the visit. "old" was watched before the cut, and "liked" had another event then.
var newItemsLog = afterCut("ann x 0, ann old 1, bob x 0, bob y 2, cy x 5, dee liked 6, eve liked -5 like")

func TestRecallOfNewItems(t *testing.T) {
	s := emptySite(t, `fixed: {type: list, key: fixed}`)
	s.load("fixed", "item\nx\nliked\n")
	r, _ := s.eval(newItemsLog)
	want := eval.NewItems[eval.Size]{AtCut: eval.Size{Users: 3, Pages: 3, Held: 4}, AtVisit: eval.Size{Users: 2, Pages: 2, Held: 3}}
	if r.NewItems == nil || *r.NewItems != want {
		t.Fatalf("the new items are %+v, want %+v", r.NewItems, want)
	}
	fixed := rowOf(t, r.Rows, "fixed").NewRecall
	expectNear(t, "recall at the cut", fixed.AtCut.Value, (1+0.5+1)/3)
	expectNear(t, "recall at the visit", fixed.AtVisit.Value, (1+0.5)/2)
	// A counter learns of x in time for cy, and can never know an item that is new at the visit.
	trending := rowOf(t, r.Rows, "trending").NewRecall
	expectNear(t, "trending at the cut", trending.AtCut.Value, 1.0/3)
	expectNear(t, "trending at the visit", trending.AtVisit.Value, 0)
	expectNear(t, "the difference from trending", r.OverBaselines[0].NewRecall.AtCut.Value, 0.5)
}

func TestTheTableOfNewItems(t *testing.T) {
	s := siteWith(t, liveRules)
	for _, test := range []struct{ flags, want string }{
		{"", "home - trending +0.0000"},
		{"--against " + s.rules, "difference new at the cut new at the visit home +0.0000 ±0.0000 +0.0000 ±0.0000"},
	} {
		_, stdout, stderr := s.run(newItemsLog, append([]string{"eval", "-"}, strings.Fields(test.flags)...)...)
		_, table, _ := strings.Cut(strings.Join(strings.Fields(stdout), " "), "Recall@10 of new items.")
		if !strings.Contains(table, "home 0.3333 ±0.3333 0.0000 ±0.0000") || !strings.Contains(table, test.want) {
			t.Errorf("with %q, the report is\n%s%s", test.flags, stdout, stderr)
		}
	}
}

func TestNewItemsAreLeftOutOfAReportThatHasNone(t *testing.T) {
	s := siteWith(t, liveRules)
	replayed, _ := s.eval(afterCut("ann old 0, bob old 1"))
	notReplayed, _ := s.eval(newItemsLog, "--split", "last")
	for _, r := range []evalReport{replayed, notReplayed} {
		if r.NewItems != nil || r.Rows[0].NewRecall != nil || r.OverBaselines[0].NewRecall != nil {
			t.Errorf("the report is %+v", r)
		}
	}
}
