package bench

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

// BenchmarkPluginStep holds the plugins package's own benchmark to its target, since a step cannot be timed from outside.
func BenchmarkPluginStep(b *testing.B) {
	const most = 10
	for _, lang := range []struct{ flag, name string }{{"c", "C"}, {"rust", "Rust"}} {
		b.Run(lang.flag, func(b *testing.B) {
			output, err := exec.CommandContext(b.Context(), "go", "test", "../plugins", "-v", "-run", "^$",
				"-bench", "^BenchmarkStep$/^"+lang.flag+"$/^sorted$", "-benchtime", "200ms", "-count", "5").CombinedOutput()
			if err != nil {
				b.Fatalf("%v\n%s", err, output)
			}
			step, native := figures(b, output, "step-µs"), figures(b, output, "native-µs")
			if len(step) == 0 {
				b.Skipf("the step was not run:\n%s", output)
			}
			report(b, "a WASM step in "+lang.name+" that takes 400 items in order", fmt.Sprintf("at most %d µs", most),
				fmt.Sprintf("%.1f µs, against %.1f µs for a loop in Go", step.median(), native.median()), step.median() <= most)
		})
	}
}

// figures returns each figure with a unit in the output of a Go benchmark.
func figures(b *testing.B, output []byte, unit string) (all series) {
	for _, match := range regexp.MustCompile(`([0-9.]+) `+unit).FindAllSubmatch(output, -1) {
		figure, err := strconv.ParseFloat(string(match[1]), 64)
		must(b, err)
		all = append(all, figure)
	}
	return all
}
