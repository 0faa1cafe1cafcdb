package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/engine/bench"
)

// benchReport is what `recod bench` prints.
type benchReport struct {
	Scene string    `json:"scene"`
	Rules string    `json:"rules"`
	Cold  bench.Run `json:"cold"`
	Warm  bench.Run `json:"warm"`
	bench.Breakdown
}

func (a *app) printBench(r benchReport) {
	a.printf("%s, rules %s: %s, one at a time\n", r.Scene, r.Rules, plural(r.Cold.Requests, "request"))
	whole := func(n int) string { return humanize.Comma(int64(n)) }
	run := func(name string, r bench.Run) []string {
		return []string{
			name, whole(r.Requests), whole(int(r.PerSecond + 0.5)), brief(r.Mean.Duration()), brief(r.Median.Duration()), brief(r.P99.Duration()), brief(r.CPU.Duration()),
			tenths(r.Allocations), humanize.IBytes(uint64(r.Bytes)), whole(r.Degraded), whole(r.Short), whole(r.Refused),
		}
	}
	a.table("", [][]string{
		{"", "requests", "a second", "mean", "median", "p99", "CPU", "allocations", "allocated", "degraded", "short", "refused"},
		run("cold", r.Cold), run("warm", r.Warm),
	})

	a.printf("\nWith each part timed, a warm request takes %s:\n", brief(r.Total.Duration()))
	cells := func(c bench.Cost, more ...string) []string {
		return append([]string{c.Name, micros(c.Time), rough(c.Share), rough(c.Ran)}, more...)
	}
	rows := [][]string{{"source", "µs", "share", "ran in", "keys", "cached", "waited µs"}}
	for _, s := range r.Sources {
		if s.Keys == 0 {
			rows = append(rows, cells(s.Cost))
		} else {
			rows = append(rows, cells(s.Cost, tenths(s.Keys), rough(s.Cached), micros(s.Waited)))
		}
	}
	rows = append(rows, nil, []string{"part", "µs", "share", "ran in", "in", "out"})
	for _, p := range r.Parts {
		if p.Flow == nil {
			rows = append(rows, cells(p.Cost))
		} else {
			rows = append(rows, cells(p.Cost, tenths(p.In), tenths(p.Out), p.Place))
		}
	}
	a.table("", rows)
}

func tenths(x float64) string { return fmt.Sprintf("%.1f", x) }

func micros(m bench.Micros) string { return fmt.Sprintf("%.1f", m) }
