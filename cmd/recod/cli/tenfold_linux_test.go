package cli

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const replayedRules = `
params: {uid: text}
sources:
  history: {type: list, key: "h_{params.uid}", build: history}
  next: {type: list, each: "take(history, 5)", key: "next_{each.id}", build: {method: next, window: forever}}
  trending: {type: list, key: trending, half_life: 1d}
  stats: {type: record, key: "s_{item.id}", fields: {watches: {type: number, half_life: 7d}}}
events:
  watch: [prepend: history, add: trending, add: stats.watches]
scenes:
  home:
    recall: [next, {from: trending, take: 200}]
    never: [history]
    steps: [score: item.score * log(2 + stats.watches)]
`

// buildRules has the kinds of action that cost a build the most: on keys that expire, and with a key or a condition from a list.
const buildRules = `
params: {uid: text, vid: text}
sources:
  history: {type: list, key: "h_{params.uid}", build: history}
  trending: {type: list, key: trending, half_life: 1d}
  viewers: {type: list, key: viewers, half_life: forever}
  seen: {type: list, key: "seen_{params.uid}", half_life: 7d, expires: 36500d}
  after: {type: list, key: "after_{params.vid}", half_life: 3d}
events:
  watch:
    - prepend: history
    - add: trending
    - add: seen
    - {add: after, key: "take(history, 2)"}
    - {add: viewers, when: item.id not in history}
scenes:
  home: {recall: [trending, viewers, after], never: [history, seen]}
`

func BenchmarkBuildTenfold(b *testing.B) { benchmarkTenfold(b, "build", buildRules) }

func BenchmarkEvalTenfold(b *testing.B) { benchmarkTenfold(b, "eval", replayedRules) }

// benchmarkTenfold runs a command on a generated log, and on one with ten times the watches, users and items. It reports the cost of
// each, and their ratios.
func benchmarkTenfold(b *testing.B, name, rules string) {
	const watches = 100_000
	for b.Loop() {
		small, large := costOf(b, name, rules, watches), costOf(b, name, rules, 10*watches)
		for unit := range small {
			b.ReportMetric(small[unit], "small-"+unit)
			b.ReportMetric(large[unit], "large-"+unit)
			b.ReportMetric(large[unit]/small[unit], "ratio-"+unit)
		}
	}
}

// costOf runs a command of recod in a process of its own, and returns its time, CPU time and peak memory.
func costOf(b *testing.B, name, rulesText string, watches int) map[string]float64 {
	dir := b.TempDir()
	rules, log := filepath.Join(dir, "rules.yaml"), filepath.Join(dir, "log.csv")
	if err := errors.Join(os.WriteFile(rules, []byte(rulesText), 0o600), writeSkewedLog(log, watches)); err != nil {
		b.Fatal(err)
	}
	command := exec.CommandContext(b.Context(), os.Args[0], name, log, "-r", rules, "--data", dir)
	command.Env = append(os.Environ(), "RECOD_TEST_AS_MAIN=1")
	began := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	ended := command.ProcessState
	return map[string]float64{
		"s":     time.Since(began).Seconds(),
		"cpu-s": (ended.UserTime() + ended.SystemTime()).Seconds(),
		"MiB":   float64(ended.SysUsage().(*syscall.Rusage).Maxrss) / 1024,
	}
}

// writeSkewedLog writes 100 days of watches, two to a visit. There is a user for every 10 watches, and an item for every 20.
// A few items get most of the watches.
func writeSkewedLog(path string, watches int) error {
	const start, span = 1_700_000_000_000, 100 * 86_400_000
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 1))
	w := bufio.NewWriter(file)
	_, _ = w.WriteString("user,item,time\n") // Flush reports any failed write
	user := 0
	for i := range watches {
		if i%2 == 0 {
			user = random.IntN(watches / 10)
		}
		item := int(float64(watches/20) * math.Pow(random.Float64(), 3))
		_, _ = fmt.Fprintf(w, "u%d,v%d,%d\n", user, item, start+int64(i)*span/int64(watches))
	}
	return errors.Join(w.Flush(), file.Close())
}
