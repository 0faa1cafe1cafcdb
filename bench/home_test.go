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

// videoSite is the video example with the demo's data, whose files stay in its data directory.
// Home loses its new uploads, for which the baseline has no counterpart. The scorer that `recod plugin new` writes in a language is added to home.
func videoSite(b *testing.B, lang string) *site {
	scorer := plugintest.Project(b, lang, "")
	s := newSite(b, examples.Video(), "s*.yaml") // without the journal, as the baseline has none
	// A process that the kernel sets aside for a moment must not degrade the page.
	s.save("plugins.yaml", fmt.Sprintf("plugins: {scorer: {wasm: %q, timeout: 1s}}", scorer))
	s.edit("scenes.yaml", "timeout: 200ms", "timeout: 5s")
	s.leaveOutUploads()
	s.edit("scenes.yaml", "      - blend:\n", scorerStep+"      - blend:\n")

	s.run("build", s.loadDemo())
	s.run("bloom", "rebuild", "personalised")
	return s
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
	for _, lang := range []struct{ flag, name string }{{"go", "Go"}, {"c", "C"}} {
		for _, history := range []string{"stored", "cached"} {
			b.Run(lang.flag+"/"+history, func(b *testing.B) {
				s, w, how := videoSite(b, lang.flag), scaled(1), "read from storage each time"
				if history == "cached" {
					s.edit("sources.yaml", "\n    tiers: uncached", "\n    tiers: personal")
					how = history
				}
				daemon := s.serve(homePages)
				merged, scored := meanCandidates(daemon)
				c := compareCPU(daemon, startBaseline(b, w, w.write(b)))
				reportCPU(b, fmt.Sprintf("the example's `home` without its uploads, with a WASM scorer in %s, and history %s", lang.name, how), 4, c,
					fmt.Sprintf("; a mean of %.0f candidates, of which %.0f reach the scorer", merged, scored))
			})
		}
	}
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
