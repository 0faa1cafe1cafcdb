package alarm

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

func TestAnAlarmDoesNotFlap(t *testing.T) {
	rules := plan.Alarms{FireAfter: 3 * time.Second, ResolveAfter: 4 * time.Second}
	for looks, want := range map[string]string{ // a second apart; x is trouble, F fires and R resolves
		"xx....xx....xx....":   "..................",
		"xxxxxx......":         "..F......R..",
		"x.x.x.x...x...x.....": "....F.............R.",
		"xxx....xxx....":       "..F...R..F...R",
	} {
		b, now := newBoard(metrics.New().AlarmFiring, slog.New(slog.DiscardHandler)), time.Now()
		var got strings.Builder
		for _, look := range looks {
			found := troubles{}
			if look == 'x' {
				found.add(storeFailing, "cloud", "it is down")
			}
			now = now.Add(time.Second)
			switch changed := b.update(rules, found, now, time.Second); {
			case changed == nil:
				got.WriteByte('.')
			case changed[0].resolvedAt.IsZero():
				got.WriteByte('F')
			default:
				got.WriteByte('R')
			}
		}
		if got.String() != want {
			t.Errorf("\n%s gives\n%s, want\n%s", looks, got.String(), want)
		}
	}
}
