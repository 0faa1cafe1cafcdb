package boost

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// patience is how many trees in a row may fail to improve on the held-out pages before training stops.
const patience = 50

// stopper chooses the number of trees. It keeps the most trees that are within a standard error of the best, because on a
// few pages the best is often an early stroke of luck.
type stopper struct {
	best, kept    int // numbers of trees
	bestQualities []float64
}

// judge takes the quality of each held-out page with a number of trees. If there are hardly any pages, more trees are always better.
func (s *stopper) judge(count int, qualities []float64) {
	if s.bestQualities == nil || len(qualities) < 2 || floats.Sum(qualities) > floats.Sum(s.bestQualities) {
		*s = stopper{count, count, qualities}
		return
	}
	floats.Sub(qualities, s.bestQualities)
	change, deviation := stat.MeanStdDev(qualities, nil)
	if -change < stat.StdErr(deviation, float64(len(qualities))) {
		s.kept = count
	}
}
