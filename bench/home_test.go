package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/examples"
	"github.com/recod/recod/examples/demo"
	"github.com/recod/recod/plugins/plugintest"
)

// The example has no popularity, so another of its numbers stands in.
const scorerStep = `      - plugin:
          name: scorer
          inputs: {quality: video.quality, popularity: item.freshness, age: "max(age_days(video.published), 0)"}
`

var homePages = byUser("home", 1, demo.Users)

// addScorer adds to home the scorer that `recod plugin new` writes in a language. The scene is in the given file.
func (s *site) addScorer(file, lang string) {
	// A process that the kernel sets aside for a moment must not degrade the page.
	s.save("plugins.yaml", fmt.Sprintf("plugins: {scorer: {wasm: %q, timeout: 1s}}", plugintest.Project(s.t, lang, "")))
	s.edit(file, "timeout: 200ms", "timeout: 5s")
	s.edit(file, "      - blend:\n", scorerStep+"      - blend:\n")
}

// buildDemo loads the demo's data, and builds from its log. The data's files stay in the data directory.
func (s *site) buildDemo() {
	s.run("build", s.loadDemo())
	s.run("bloom", "rebuild", "personalised")
}

// loadDemo loads the demo's data, and returns the path of its log.
func (s *site) loadDemo() string {
	saved := func(name string, text []byte) string {
		path := filepath.Join(s.data, name+".csv")
		must(s.t, os.WriteFile(path, text, 0o600))
		return path
	}
	files, log := demo.Generate(time.Now())
	for _, file := range files {
		s.run("load", file.Source, saved(file.Source, file.CSV))
	}
	return saved("watches", log)
}

func BenchmarkHome(b *testing.B) {
	const rules = "blended_home.yaml"
	for _, lang := range []struct{ flag, name string }{{"go", "Go"}, {"c", "C"}} {
		for _, history := range []struct {
			name, tiers string
			most        float64
		}{{"stored", "uncached", 4}, {"cached", "personal", 3}} {
			b.Run(lang.flag+"/"+history.name, func(b *testing.B) {
				s := newSite(b, os.DirFS("rules"), rules)
				s.addScorer(rules, lang.flag)
				s.edit(rules, "tiers: uncached", "tiers: "+history.tiers)
				compareHome(b, s, fmt.Sprintf("the blended feed, with a WASM scorer in %s, and history %s", lang.name, history.name), history.most)
			})
		}
	}
	b.Run("example", func(b *testing.B) {
		s := newSite(b, examples.Video(), "s*.yaml") // without the journal, as the baseline has none
		s.addScorer("scenes.yaml", "go")
		compareHome(b, s, "the video example's `home`, with a WASM scorer in Go", 0)
	})
}

// compareHome compares a site's home with the baseline, which serves the standard scene.
func compareHome(b *testing.B, s *site, name string, most float64) {
	s.buildDemo()
	daemon, w := s.serve(homePages), scaled(1)
	merged, scored := meanCandidates(daemon)
	c := compareCPU(daemon, startBaseline(b, w, w.write(b)))
	reportCPU(b, name, most, c, fmt.Sprintf("; a mean of %.0f candidates, of which %.0f reach the scorer", merged, scored))
}

// meanCandidates has each user's page explained, which warms the caches too.
func meanCandidates(daemon *server) (merged, scored float64) {
	var ran []string
	for user := 1; user <= demo.Users; user++ {
		var answer struct{ Explain explain.Account }
		must(daemon.t, json.Unmarshal(daemon.get(daemon.admin, fmt.Sprint("/v1/explain/home?seed=1&uid=", user)), &answer))
		for _, step := range answer.Explain.Steps {
			switch {
			case step.Skipped != "":
				continue
			case step.Merges:
				merged += float64(step.Out)
			case step.Name == "scorer":
				scored += float64(step.In)
			}
			ran = append(ran, step.Name)
		}
	}
	for _, name := range []string{"cap", "scorer", "blend"} {
		if !slices.Contains(ran, name) {
			daemon.t.Fatalf("home has run no step %s", name)
		}
	}
	return merged / demo.Users, scored / demo.Users
}
