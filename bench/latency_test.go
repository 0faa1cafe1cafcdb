//go:build linux

package bench

import (
	"fmt"
	"testing"
)

func BenchmarkLatency(b *testing.B) {
	const most = 2
	w := scaled(1)
	daemon, baseline := startPair(standardSite(b), w)
	rate := daemon.halfPeak()
	p99, median := compareLatency(daemon, baseline, rate)
	report(b, fmt.Sprintf("the standard scene at half of recod's peak, a fixed %.0f requests a second: %s", rate, w),
		fmt.Sprintf("a p99 of at most %d times the baseline's", most),
		fmt.Sprintf("%s; the median is %s", p99, median), p99.ratios.median() <= most)
}

// halfPeak returns half of the requests a second that the server can answer.
func (s *server) halfPeak() float64 {
	var rates series
	s.peak()
	for range min(*rounds, 3) {
		_, rate := s.peak()
		rates = append(rates, rate)
	}
	return rates.median() / 2
}

// compareLatency has two servers take turns at one rate, after one each to warm up.
func compareLatency(first, second *server, rate float64) (p99, median comparison) {
	turn := func(s *server) series { return s.paced(rate, *roundTime)() }
	turn(first)
	turn(second)
	for range *rounds {
		ours, theirs := turn(first), turn(second)
		progress("median and p99: %5.0f and %5.0f µs, against %5.0f and %5.0f µs", ours.median(), ours.quantile(0.99), theirs.median(), theirs.quantile(0.99))
		p99.add(ours.quantile(0.99), theirs.quantile(0.99))
		median.add(ours.median(), theirs.median())
	}
	first.profile(func() { turn(first) })
	return p99, median
}
