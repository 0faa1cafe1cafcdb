package eval

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is a mean with its standard error.
type Estimate struct {
	Value float64 `json:"value"`
	Error float64 `json:"standard_error"`

	samples []float64 // what Value is the mean of; NaN where the measure is undefined
	owners  []int     // the user of each sample
	users   int       // how many users have a sample that is not NaN
}

// Difference is one figure minus another for the same visits, with its 95% confidence interval.
type Difference struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// meanOf returns the mean of samples. One user's samples are not independent, so the error is clustered by user: it
// comes from how much the users' summed deviations vary. With one sample for each user, it is the usual standard error.
func meanOf(samples []float64, owners []int) Estimate {
	e := Estimate{samples: samples, owners: owners}
	var sums, counts []float64 // by user
	positions := map[int]int{} // of each user in sums and counts
	for i, sample := range samples {
		if math.IsNaN(sample) {
			continue
		}
		at, known := positions[owners[i]]
		if !known {
			at = len(sums)
			positions[owners[i]] = at
			sums = append(sums, 0)
			counts = append(counts, 0)
		}
		sums[at] += sample
		counts[at]++
	}
	e.users = len(sums)
	total := floats.Sum(counts)
	if e.users > 0 {
		e.Value = floats.Sum(sums) / total
	}
	if e.users > 1 {
		deviations := floats.AddScaledTo(sums, sums, -e.Value, counts)
		e.Error = floats.Norm(deviations, 2) / total * math.Sqrt(float64(e.users)/float64(e.users-1))
	}
	return e
}

// minus returns e minus other. It pairs their samples, so that the variation between visits cancels out.
func (e Estimate) minus(other Estimate) Difference {
	const roundingError = 1e-12 // as between the diversities of the same items in two orders
	paired := floats.SubTo(make([]float64, len(e.samples)), e.samples, other.samples)
	for i, difference := range paired {
		if math.Abs(difference) < roundingError {
			paired[i] = 0
		}
	}
	d := meanOf(paired, e.owners)
	if d.users < 2 {
		return Difference{d.Value, -1, 1} // the widest interval possible
	}
	margin := d.Error * distuv.StudentsT{Sigma: 1, Nu: float64(d.users - 1)}.Quantile(0.975)
	return Difference{d.Value, d.Value - margin, d.Value + margin}
}
