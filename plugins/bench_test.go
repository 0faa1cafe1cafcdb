package plugins

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/plugins/plugintest"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/value"
)

const callsPerTurn = 100

// workload is 400 items with three number columns.
type workload struct {
	ids []string
	// scores has the items' scores for each call of a turn. They differ, or the CPU would learn the branches of the sort.
	scores  [callsPerTurn][]float64
	columns []value.Column
}

func newWorkload() *workload {
	w, random := &workload{columns: make([]value.Column, 3)}, rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		w.ids = append(w.ids, fmt.Sprint("v", 10_000+i))
		for call := range w.scores {
			w.scores[call] = append(w.scores[call], random.Float64())
		}
		for c := range w.columns {
			w.columns[c] = value.Column{Type: value.NumberType, Nums: append(w.columns[c].Nums, random.Float64())}
		}
	}
	return w
}

// native is the loop of the scorer that `recod plugin new` writes.
func (w *workload) native(newScores, scores []float64, taste float64) {
	quality, popularity, age := w.columns[0].Nums, w.columns[1].Nums, w.columns[2].Nums
	for i, score := range scores {
		newScores[i] = score * (taste*quality[i] + (1-taste)*popularity[i] + 1/(1+age[i]))
	}
}

// BenchmarkStep times the whole step: the breaker, writing the batch, the guarded call, checking the
// reply and applying it. "sorted" leaves out per_item, so that the step first puts the items in order.
// "onnx" is examples/plugins/onnx, whose scores a test checks.
func BenchmarkStep(b *testing.B) {
	w := newWorkload()
	for _, lang := range []string{"c", "rust", "go", "assemblyscript", "process", "python", "onnx"} {
		b.Run(lang, func(b *testing.B) {
			var file string
			if lang == "onnx" {
				file = filepath.Join(plugintest.ONNXExample(b, ".."), "plugin.py")
			} else {
				file = plugintest.Project(b, lang, "")
			}
			kinds := catalog.New()
			kinds.Plugins = newLease(b)
			text := rulesOf(declarationOf(file), "steps: [plugin: {name: p, inputs: {quality: 1, popularity: 1, age: 1}}]")
			p, _, err := rules.Load([]rules.File{{Data: []byte(text)}}, kinds)
			must(b, err)
			stage := p.Scenes[1].Stages[0]
			for _, name := range []string{"per_item", "sorted"} {
				stage.Plugin.PerItem = name == "per_item"
				b.Run(name, func(b *testing.B) {
					got, native := w.time(b, stage.Step)
					if lang != "onnx" && !slices.EqualFunc(got, native, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
						b.Error("the scores are not those of the native loop")
					}
				})
			}
		})
	}
}

// time runs the step and the native loop by turns, so that a busy machine slows both. It returns the scores of each.
func (w *workload) time(b *testing.B, step frame.Step) (ofStep, ofNative []float64) {
	var arena value.Arena
	var inStep, inNative time.Duration
	want := make([]float64, len(w.ids))
	call := &frame.Call{Frame: &frame.Frame{}, Inputs: w.columns, Context: b.Context(), Now: time.Now(), Deadline: time.Now().Add(time.Hour)}
	call.Reset(&arena, value.Heap.KeysOf(w.ids, arena.Sequence(len(w.ids))), w.scores[0], 0)
	rows := slices.Clone(call.Rows())
	for b.Loop() {
		started := time.Now()
		for _, scores := range &w.scores {
			arena.Reset()
			call.Scores = scores
			call.SetOrder(rows)
			call.OrderBy(scores) // as recall leaves them
			if err := step.Apply(call); err != nil {
				b.Fatal(err)
			}
		}
		inStep, started = inStep+time.Since(started), time.Now()
		for _, scores := range &w.scores {
			w.native(want, scores, 0.7)
		}
		inNative += time.Since(started)
	}
	microseconds := func(d time.Duration) float64 { return d.Seconds() * 1e6 / callsPerTurn / float64(b.N) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(microseconds(inStep), "step-µs")
	b.ReportMetric(microseconds(inNative), "native-µs")
	return call.Scores, want
}

// BenchmarkSpinner has a guest spin for 20 ms at a time, with the collector busy. It reports the
// most that a call overran that, and how late the answers of another scene came, which is asked every
// millisecond. "nothing" is the same with a guest that returns at once.
func BenchmarkSpinner(b *testing.B) {
	const timeout = 20 * time.Millisecond
	guests := map[string]guest{"nothing": {}}
	for name, g := range spinners {
		guests[name] = g
	}
	for name, g := range guests {
		b.Run(name, func(b *testing.B) {
			busyCollector(b)
			other := newSite(b).with(guest{}).open("wasm: p.wasm", justP)
			var late []time.Duration
			stop := meanwhile(func() {
				due := time.Now().Add(time.Millisecond)
				time.Sleep(time.Millisecond)
				other.expect("", "a b c")
				late = append(late, time.Since(due))
			})
			var overrun time.Duration
			for b.Loop() {
				s := newSite(b).with(g).open(fmt.Sprint("wasm: p.wasm, instances: 1, timeout: ", timeout), justP) // with a new breaker
				started := time.Now()
				s.ask("")
				overrun = max(overrun, time.Since(started)-timeout)
				time.Sleep(timeout - time.Since(started))
				must(b, s.Close())
			}
			stop()
			slices.Sort(late)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(overrun.Seconds()*1000, "worst-overrun-ms")
			b.ReportMetric(late[len(late)*99/100].Seconds()*1000, "others-p99-ms")
			b.ReportMetric(late[len(late)-1].Seconds()*1000, "others-worst-ms")
		})
	}
}
