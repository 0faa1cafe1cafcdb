package alarm

import (
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

func TestLinesThatDoNotReachTheTopicAreATrouble(t *testing.T) {
	for delay, want := range map[float64]bool{0: false, 10: false, 45: true} {
		set := metrics.New()
		set.JournalDelay.Set(delay)
		found := troublesIn(metrics.Snapshot{}, set.Snapshot(), explain.Rules{Plan: &plan.Plan{}}, time.Now())
		if summary := found.summary(id{journalFailing, ""}); strings.Contains(summary, "topic for 45 s") != want || (summary != "") != want {
			t.Errorf("a delay of %v s gives %q", delay, summary)
		}
	}
}
