package bench

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/bench"
	"github.com/recod/recod/examples"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/train/boost"
	"github.com/recod/recod/value"
)

var savedExamples = flag.String("examples", "", "a Parquet file from build --save-features, to train on; by default the demo's examples")

// runJSON runs a command with one more environment variable, and decodes what it prints.
func runJSON(b *testing.B, into any, variable string, command ...string) {
	process := exec.CommandContext(b.Context(), command[0], command[1:]...)
	process.Env = append(os.Environ(), variable)
	process.Stderr = os.Stderr
	output, err := process.Output()
	must(b, err)
	must(b, json.Unmarshal(output, into))
}

func needPeers(b *testing.B) { testservers.NeedPython(b, "lightgbm", "lleaves", "pandas", "pyarrow") }

func runPeer(b *testing.B, into any, command, path string) {
	needPeers(b)
	runJSON(b, into, "OMP_NUM_THREADS=1", "python3", "peers/models.py", command, path)
}

// scoringSite has 400 items, whose 30 fields are the features of a LightGBM model. It checks that recod gives LightGBM's scores.
func scoringSite(b *testing.B) *site {
	s := newSite(b, os.DirFS("rules"), "none")
	var made struct {
		Predictions []float64
		Leaves      int
	}
	runPeer(b, &made, "make", s.rules)
	if made.Leaves != 300*63 {
		b.Fatalf("the model has only %d leaves", made.Leaves)
	}
	var fields, features []string
	for n := range 30 {
		fields = append(fields, fmt.Sprintf("f%d: number", n))
		features = append(features, fmt.Sprintf("f%d: video.f%[1]d", n))
	}
	s.save("site.yaml", fmt.Sprintf(`
sources:
  all: {type: list, key: all}
  video: {type: record, key: "v_{item.id}", fields: {%s}}
models: {ranker: {file: model.txt, features: {%s}}}
scenes: {home: {timeout: 5s, recall: [all], steps: [model: ranker]}}`, strings.Join(fields, ", "), strings.Join(features, ", ")))
	s.save("requests.txt", "home\n")
	rows := filepath.Join(s.rules, "rows.csv")
	s.run("load", "video", rows)
	s.run("load", "all", rows, "--item", "key")
	var page engine.Page
	runJSON(b, &page, "GODEBUG=", s.command("query", "home", "limit=400", "--json")...)
	for _, item := range page.Items {
		row, _ := strconv.Atoi(item.ID)
		if math.Abs(item.Score-made.Predictions[row]) > 1e-9 {
			b.Fatalf("item %s scores %v, and LightGBM gives %v", item.ID, item.Score, made.Predictions[row])
		}
	}
	return s
}

// requestMicros returns the time of a whole warm request, of which the model's step is the most.
func (s *site) requestMicros(b *testing.B, variable string) float64 {
	var report struct{ Warm bench.Run }
	runJSON(b, &report, variable, s.command("bench", "home", "--requests", filepath.Join(s.rules, "requests.txt"), "--passes", "500", "--json")...)
	return float64(report.Warm.Median)
}

func BenchmarkScoring(b *testing.B) {
	s := scoringSite(b)
	var lightGBM, lleaves, portable comparison
	for range min(*rounds, 7) {
		var peers struct{ LightGBM, Lleaves float64 }
		runPeer(b, &peers, "score", s.rules)
		ours := s.requestMicros(b, "GODEBUG=")
		lightGBM.add(peers.LightGBM, ours)
		lleaves.add(peers.Lleaves, ours)
		portable.add(peers.Lleaves, s.requestMicros(b, "GODEBUG=cpu.avx2=off"))
	}
	report(b, "LightGBM's predict, against a whole request that scores the same 400 items", "at least 20 times", lightGBM.String(), lightGBM.ratios.median() >= 20)
	report(b, "lleaves, against the same request", "at least 5 times", lleaves.String(), lleaves.ratios.median() >= 5)
	report(b, "lleaves, against the same request without AVX2", "at least 1 times", portable.String(), portable.ratios.median() >= 1)
}

// demoExamples saves the examples of the video example's model, and returns the file.
func demoExamples(b *testing.B) string {
	s := newSite(b, examples.Video(), "*.yaml")
	s.edit("trained.yaml", ", examples: 100000", "")
	path := filepath.Join(s.data, "examples.parquet")
	s.run("build", s.loadDemo(), "--save-features", path)
	return path
}

// readExamples reads a file of saved features.
func readExamples(b *testing.B, path string) (features []trees.Feature, pages []boost.Page) {
	const pageColumn, labelColumn, firstFeature = 0, 4, 5
	file, err := os.Open(path)
	must(b, err)
	defer file.Close()
	reader := parquet.NewReader(file)
	for _, field := range reader.Schema().Fields()[firstFeature:] {
		features = append(features, trees.Feature{Name: field.Name(), Categorical: field.Type().Kind() == parquet.ByteArray})
	}
	rows := make([]parquet.Row, 1)
	for range reader.NumRows() {
		if n, err := reader.ReadRows(rows); n == 0 {
			b.Fatal(err)
		}
		if int(rows[0][pageColumn].Int32()) == len(pages) {
			pages = append(pages, boost.Page{})
		}
		p := &pages[len(pages)-1]
		p.Labels = append(p.Labels, uint8(rows[0][labelColumn].Int32()))
		for i, v := range rows[0][firstFeature:] {
			p.Values = append(p.Values, encodeFeature(&features[i], v))
		}
	}
	return features, pages
}

func encodeFeature(f *trees.Feature, v parquet.Value) float32 {
	switch {
	case v.IsNull():
		return float32(math.NaN())
	case !f.Categorical:
		return v.Float()
	case !slices.Contains(f.Categories, v.String()):
		f.Categories = append(f.Categories, strings.Clone(v.String()))
	}
	return float32(slices.Index(f.Categories, v.String()))
}

// predict returns the score of every item of some pages.
func predict(e *trees.Ensemble, features []trees.Feature, pages []boost.Page) (scores []float64) {
	for _, p := range pages {
		for values := range slices.Chunk(p.Values, len(features)) {
			row := make([]float64, len(values))
			for i, x := range values {
				row[i] = float64(x)
				if features[i].Categorical && !math.IsNaN(row[i]) { // The ensemble numbers only the categories that it uses.
					row[i] = float64(slices.Index(e.Features[i].Categories, features[i].Categories[int(x)]))
				}
			}
			scores = append(scores, e.Raw(row))
		}
	}
	return scores
}

func meanNDCG(pages []boost.Page, scores []float64) (mean float64) {
	for _, p := range pages {
		order := value.Heap.Sequence(len(p.Labels))
		slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
		for rank, item := range order[:min(len(order), 10)] {
			mean += boost.Gain(p.Labels[item]) * boost.Discount(rank) / boost.IdealDCG(p.Labels, 10) / float64(len(pages))
		}
		scores = scores[len(order):]
	}
	return mean
}

func BenchmarkTraining(b *testing.B) {
	path := *savedExamples
	if path == "" {
		path = demoExamples(b)
	}
	var theirs struct {
		Seconds     float64
		Predictions []float64
	}
	runPeer(b, &theirs, "train", path)
	features, pages := readExamples(b, path)
	early, later := pages[:len(pages)*3/4], pages[len(pages)*3/4:]
	settings := boost.Settings{Objective: boost.LambdaMART{}, Trees: 200, Leaves: 31, LearningRate: 0.05, MinLeaf: 100, Lambda: 10, FeatureShare: 1}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	began := time.Now()
	e, err := boost.Train(b.Context(), features, early, nil, settings, func(string, int, int) {})
	must(b, err)
	seconds := time.Since(began).Seconds()
	ours, lightGBM := meanNDCG(later, predict(e, features, later)), meanNDCG(later, theirs.Predictions)
	report(b, fmt.Sprintf("NDCG@10 on %d later pages, against LightGBM", len(later)), "within .005",
		fmt.Sprintf("%.4f against %.4f", ours, lightGBM), ours >= lightGBM-0.005)
	report(b, fmt.Sprintf("Training on %d pages, against LightGBM", len(early)), "at most 2 times",
		fmt.Sprintf("%.2f times: %.1f s against %.1f s", seconds/theirs.Seconds, seconds, theirs.Seconds), seconds <= 2*theirs.Seconds)
}
