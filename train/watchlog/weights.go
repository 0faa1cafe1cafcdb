package watchlog

// maxRelativeWeight keeps one outlier, such as a video that was left playing, from outweighing the rest of the log. It
// also bounds the rounding errors of the models.
const maxRelativeWeight = 100

// Weights are the weights of some watches. In a log with no weights, every weight is 1.
type Weights struct {
	values []float32 // nil in a log with no weights
	scale  float64   // 1 divided by the mean weight of the log's counted watches
}

// Given returns the weight that the i-th watch was given.
func (w Weights) Given(i int) float64 {
	if w.values == nil {
		return 1
	}
	return float64(w.values[i])
}

// Relative returns the weight of the i-th watch, in units of the log's mean weight. A model's settings then suit weights
// in any unit.
func (w Weights) Relative(i int) float64 {
	if w.values == nil {
		return 1
	}
	return min(float64(w.values[i])*w.scale, maxRelativeWeight)
}

// SumOfSquares returns the sum of the squares of the first n relative weights.
func (w Weights) SumOfSquares(n int) (sum float64) {
	for i := range n {
		sum += w.Relative(i) * w.Relative(i)
	}
	return sum
}

// WatchedWeights returns the weights of the watches that Watched returns.
func (l *Log) WatchedWeights(user int) Weights {
	if l.weights == nil {
		return Weights{}
	}
	return Weights{l.weights[user], l.weightScale}
}

// CountedWeights returns the weights of the watches that Counted returns.
func (l *Log) CountedWeights(user int) Weights {
	if l.weights == nil {
		return Weights{}
	}
	if s, ok := l.capped[user]; ok {
		return Weights{s.weights, l.weightScale}
	}
	return l.WatchedWeights(user)
}

// AudienceWeights returns the weights of the watches by the users that Audience returns.
func (l *Log) AudienceWeights(item int) Weights {
	if l.weights == nil {
		return Weights{}
	}
	return Weights{l.audienceWeights[item], l.weightScale}
}

// indexWeights computes the fields that derive from the weights. The audiences must be complete.
func (l *Log) indexWeights() {
	if l.weights == nil {
		return
	}
	l.audienceWeights = make([][]float32, len(l.audiences))
	watches := 0
	for item, audience := range l.audiences {
		l.audienceWeights[item] = make([]float32, 0, len(audience))
		watches += len(audience)
	}
	sum := 0.0
	for user := range l.Users {
		items, _ := l.Counted(user)
		for i, weight := range l.CountedWeights(user).values {
			l.audienceWeights[items[i]] = append(l.audienceWeights[items[i]], weight)
			sum += float64(weight)
		}
	}
	if sum > 0 {
		l.weightScale = float64(watches) / sum
	}
}
