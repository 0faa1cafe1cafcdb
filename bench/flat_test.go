package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

// stretches is how many parts a long load has. The gauges are read after each, when no request is under way.
const stretches = 15

// gauge is something that a daemon must not keep gaining.
type gauge struct {
	name, format string
	read         func(*server) float64
	// It may grow by an amount and a share of itself, which are what it varies by where nothing leaks.
	amount, share float64
	readings      series
}

// flat means that the median of the last third of the readings is within the allowance of that of the first third.
func (g *gauge) flat() (first, last float64, flat bool) {
	third := len(g.readings) / 3
	first, last = g.readings[:third].median(), g.readings[len(g.readings)-third:].median()
	return first, last, last <= first*(1+g.share)+g.amount
}

type gauges []*gauge

// memoryGauges has the live heap, which shows a small leak, and the RSS, which shows one outside the heap.
func memoryGauges() gauges {
	return gauges{
		{name: "RSS", format: "%.0f MiB", share: 0.1, read: func(s *server) float64 { return s.memory("VmRSS") / mib }},
		{name: "live heap", format: "%.1f MiB", amount: 2, read: liveHeap},
	}
}

func liveHeap(s *server) float64 {
	return testservers.LiveHeapMiB(s.t, func(path string) string { return string(s.get(s.admin, path)) })
}

func countGauge(name, metric string) *gauge {
	return &gauge{name: name, format: "%.0f", amount: 4, read: func(s *server) float64 { return s.metric(metric) }}
}

// watch runs each stretch of a load, on a daemon that is warm.
func (all gauges) watch(s *server, stretch func()) {
	for range stretches {
		stretch()
		var said []string
		for _, g := range all {
			reading := g.read(s)
			g.readings, said = append(g.readings, reading), append(said, fmt.Sprintf("%s "+g.format, g.name, reading))
		}
		progress("%s", strings.Join(said, ", "))
	}
}

func (all gauges) report(b *testing.B, name string) {
	var targets, figures []string
	met := true
	for _, g := range all {
		first, last, flat := g.flat()
		allowance := fmt.Sprintf(g.format, g.amount)
		if g.share > 0 {
			allowance = fmt.Sprintf("%.0f%%", 100*g.share)
		}
		targets = append(targets, g.name+" "+allowance)
		figures = append(figures, fmt.Sprintf("%s "+g.format+" to "+g.format, g.name, first, last))
		met = met && flat
	}
	report(b, name, "flat: from the first third to the last, growth of at most "+strings.Join(targets, ", "), strings.Join(figures, ", "), met)
}

func TestFlatAllowsNoiseAndNoLeak(t *testing.T) {
	for _, c := range []struct {
		readings series
		want     bool
	}{
		{series{50, 51, 49, 50, 51, 49, 50, 90, 51}, true},
		{series{90, 80, 70, 60, 50, 50, 50, 50, 50}, true},
		{series{50, 51, 52, 53, 54, 55, 56, 57, 58}, false},
		{series{50, 90, 50, 50, 50, 50, 50, 60, 60}, false},
	} {
		for _, g := range []gauge{{amount: 4, readings: c.readings}, {share: 0.1, readings: c.readings}} {
			if _, _, flat := g.flat(); flat != c.want {
				t.Errorf("%+v: flat is %v", g, flat)
			}
		}
	}
}
