package stats

import (
	"encoding/json"
	"os"
	"testing"
)

// testdata/write.py writes the fixture.
func TestOneLookEqualsSciPy(t *testing.T) {
	var fixture struct {
		Comparisons []struct {
			Name                      string
			Control, Arm              []vector
			Mean, Difference, Lift, P float64
		}
		SampleRatios []struct {
			Users  []int
			Shares []float64
			P      float64
		}
	}
	text, err := os.ReadFile("testdata/scipy.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &fixture); err != nil {
		t.Fatal(err)
	}
	if len(fixture.Comparisons) == 0 || len(fixture.SampleRatios) == 0 {
		t.Fatal("the fixture lacks cases")
	}
	sample := func(users []vector) *Sample {
		return sampleOf(len(users), func(i int) Observation {
			return Observation{users[i][value], users[i][per], users[i][before], users[i][perBefore]}
		})
	}
	for _, want := range fixture.Comparisons {
		arm := sample(want.Arm)
		got := Compare(sample(want.Control), arm, 1)
		if !near(arm.Mean(), want.Mean) || !near(got.Difference, want.Difference) || !near(got.Lift, want.Lift) || !near(got.P, want.P) {
			t.Errorf("%s: got the mean %g and %+v\nwant the mean %g, difference %g, lift %g and p %g",
				want.Name, arm.Mean(), got, want.Mean, want.Difference, want.Lift, want.P)
		}
	}
	for _, want := range fixture.SampleRatios {
		if got := SampleRatioP(want.Users, want.Shares); !near(got, want.P) {
			t.Errorf("%v in the shares %v: got %g, want %g", want.Users, want.Shares, got, want.P)
		}
	}
}
