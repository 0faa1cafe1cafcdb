package alarm

import (
	"testing"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

func TestAnInputIsInTroublePastItsLimits(t *testing.T) {
	before := metrics.Input{Stored: 1_000, SetAside: 1_000}
	for after, want := range map[metrics.Input]kind{
		{Stored: 1_095, SetAside: 1_005, LagMessages: 1e6, LagSeconds: 60}: {},
		{Stored: 1_094, SetAside: 1_006}:                                   inputRefusing,
		{Stored: 1_000, SetAside: 1_000, LagMessages: 1, LagSeconds: 61}:   inputLagging,
		{Stored: 1_000, SetAside: 1_000, IsDown: true}:                     inputLagging,
	} {
		found := troubles{}
		found.checkInput("site", before, after, plan.Alarms{InputLag: time.Minute, InputErrorRate: 0.05})
		var got kind
		for id := range found {
			got = id.kind
		}
		if got != want || len(found) > 1 {
			t.Errorf("%+v: got %v, want %v", after, found, want)
		}
	}
}
