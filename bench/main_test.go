package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	rounds    = flag.Int("rounds", 15, "how many turns each server has")
	roundTime = flag.Duration("round", time.Second, "the length of a turn; short ones keep a ratio steady on a machine whose speed drifts")
	profiles  = flag.String("profiles", "", "a directory for a CPU profile of the daemon in each case, taken in a turn that is not counted")
	recod     = flag.String("recod", "", "the absolute path of a recod binary to measure, such as a release's; by default this tree is built")

	scale   = flag.Float64("scale", 1, "multiplies the users and videos of the standard workload; at least 0.1")
	idBytes = flag.Int("id-bytes", 0, "the length of its ids, from 8; by default they are v0, v1...")
)

var table []string

func TestMain(m *testing.M) {
	m.Run()
	if len(table) > 0 {
		fmt.Printf("\n| Case | Target | Measured | Met |\n| --- | --- | --- | --- |\n%s\n\n", strings.Join(table, "\n"))
	}
}

// report adds a row to the table. A case with no target is there for comparison.
func report(b *testing.B, name, target, figure string, met bool) {
	verdict := "yes"
	if target == "" {
		target, verdict = "none", ""
	} else if !met {
		verdict = "**no**"
		b.Fail()
	}
	table = append(table, fmt.Sprintf("| %s | %s | %s | %s |", name, target, figure, verdict))
	progress("%s", table[len(table)-1])
	b.ReportMetric(0, "ns/op") // which hides it
}

// progress prints at once, where a benchmark's log would wait for its end and be cut short.
func progress(format string, args ...any) { fmt.Printf("    "+format+"\n", args...) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// series is measurements of one thing.
type series []float64

func (s series) quantile(q float64) float64 {
	sorted, at := slices.Sorted(slices.Values(s)), q*float64(len(s)-1)
	below, above := sorted[int(at)], sorted[min(int(at)+1, len(s)-1)]
	return below + (above-below)*(at-float64(int(at)))
}

func (s series) median() float64 { return s.quantile(0.5) }

// comparison is a figure of two servers, for each round. They take turns, so a ratio holds when the machine's speed drifts.
type comparison struct{ ours, theirs, ratios series }

func (c *comparison) add(ours, theirs float64) {
	c.ours, c.theirs, c.ratios = append(c.ours, ours), append(c.theirs, theirs), append(c.ratios, ours/theirs)
}

func (c comparison) String() string {
	return fmt.Sprintf("%.2f times (%.2f to %.2f): %.0f µs against %.0f µs",
		c.ratios.median(), slices.Min(c.ratios), slices.Max(c.ratios), c.ours.median(), c.theirs.median())
}
