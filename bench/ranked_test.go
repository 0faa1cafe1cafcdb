package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/internal/limit"
)

var moviePages = byUser("for_you", 1, movieUsers)

// BenchmarkRankedPage compares all that the daemon does for a page of the movies example with LightGBM's predict alone.
func BenchmarkRankedPage(b *testing.B) {
	const most = 0.25
	needPeers(b)
	s := newSite(b, os.DirFS("../examples/rules/movies"), "rules.yaml")
	s.edit("rules.yaml", "  for_you:\n", "  for_you:\n    timeout: 5s\n")
	s.buildMovies()
	folder := b.TempDir()
	s.run("get", "ranker", "--save", filepath.Join(folder, "model.txt"))
	scores := s.saveCandidates(filepath.Join(folder, "rows.csv"))

	var lightGBM struct {
		Microseconds float64
		Trees        int
		Predictions  []float64
	}
	var c comparison
	daemon := s.serve(moviePages)
	for range min(*rounds, 7) {
		daemon.send(movieUsers) // since cached lists expire during LightGBM's turns
		ours, _ := daemon.peak()
		runPeer(b, &lightGBM, "pages", folder)
		progress("recod %6.1f µs; LightGBM %6.1f µs", ours, lightGBM.Microseconds)
		c.add(ours, lightGBM.Microseconds)
	}
	daemon.send(movieUsers)
	daemon.profile(func() { daemon.peak() })
	if len(lightGBM.Predictions) != len(scores) {
		b.Fatalf("recod scored %d rows, and LightGBM %d", len(scores), len(lightGBM.Predictions))
	}
	for row, want := range lightGBM.Predictions {
		if math.Abs(scores[row]-want) > 1e-9 {
			b.Fatalf("row %d scores %v, and LightGBM gives %v", row, scores[row], want)
		}
	}
	report(b, "the movies example's `for_you` over HTTP, against LightGBM's predict on its candidates",
		fmt.Sprintf("at most %g times LightGBM's CPU", most),
		fmt.Sprintf("%s; %d trees, and a mean of %d candidates", c, lightGBM.Trees, len(scores)/movieUsers), c.ratios.median() <= most)
}

// saveCandidates writes the features of every user's candidates as CSV, and returns each row's score. A daemon with a
// journal serves pages that are long enough for all the candidates, and the journal then has their features.
func (s *site) saveCandidates(path string) (scores []float64) {
	const fallback, noFallback = "    fallback: [all_time]\n", "    # Films from the fallback would fill the long pages.\n"
	s.edit("rules.yaml", fallback, noFallback)
	defer s.edit("rules.yaml", noFallback, fallback)
	s.save("journal.yaml", "journal: {keep: 1d}")
	daemon := s.serve(moviePages)
	for n := range movieUsers {
		var page engine.Page
		must(s.t, json.Unmarshal(daemon.get(daemon.public, fmt.Sprintf("%s&limit=%d", moviePages(nil, n), limit.PageItems)), &page))
		for _, item := range page.Items {
			scores = append(scores, item.Score)
		}
	}
	daemon.process.Stop()
	must(s.t, os.Remove(filepath.Join(s.rules, "journal.yaml")))
	var header, rows []byte
	for line, err := range journal.Read(filepath.Join(s.data, "journal")) {
		must(s.t, err)
		features := line.Samples[0].Features
		header = append(header[:0], "page"...)
		for _, feature := range features {
			header = fmt.Append(header, ",", feature.Name)
		}
		for item := range line.Items {
			rows = fmt.Append(rows, "\n", line.PageID)
			for _, feature := range features {
				rows = fmt.Append(rows, ",", feature.Numbers[item])
			}
		}
	}
	must(s.t, os.WriteFile(path, append(header, rows...), 0o600))
	return scores
}
