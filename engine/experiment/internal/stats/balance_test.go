package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The figures are SciPy's, from chi2_contingency(correction=False) and mannwhitneyu(method="asymptotic", use_continuity=False).
func TestTheChecksOfBalance(t *testing.T) {
	for name, c := range map[string]struct{ got, want float64 }{
		"three rates":          {SameRateP([]int{30, 50, 45}, []int{100, 120, 90}), 0.018125228880},
		"an arm with no users": {SameRateP([]int{30, 0, 50, 45}, []int{100, 0, 120, 90}), 0.018125228880},
		"everybody returns":    {SameRateP([]int{100, 120}, []int{100, 120}), 1},
		"nobody at all":        {SameRateP([]int{0, 0}, []int{0, 0}), 1},
		"the places 41 to 80":  {LatenessP(2420, 40, 60), 0.004886987243},
		"too few to tell":      {LatenessP(955, 10, 90), 1},
	} {
		if !(math.Abs(c.got-c.want) < 1e-9) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestTheChecksOfWhoEntersRarelyAlarmInASoundExperiment(t *testing.T) {
	const experiments, dailyUsers = 1000, 100
	rng := rand.New(rand.NewPCG(1, 2))
	alarms := 0
	for range experiments {
		users, places, hasAlarmed := []int{0, 0}, 0.0, false
		for range days {
			for range dailyUsers {
				arm := rng.IntN(2)
				users[arm]++
				places += float64(arm * (users[0] + users[1]))
			}
			hasAlarmed = hasAlarmed || SampleRatioP(users, []float64{1, 1}) < 0.001 || LatenessP(places, users[1], users[0]) < 0.0001
		}
		alarms += oneIf(hasAlarmed)
	}
	t.Logf("%d alarms in %d", alarms, experiments)
	if alarms > experiments*3/100 {
		t.Errorf("%d of %d sound experiments had their verdict withheld", alarms, experiments)
	}
}
