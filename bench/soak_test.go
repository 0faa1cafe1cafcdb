//go:build linux

package bench

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/examples"
	"github.com/recod/recod/examples/demo"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

var (
	soakTime = flag.Duration("soak", 10*time.Minute, "the length of the soak, after a tenth of that to warm up")
	soakRate = flag.Float64("soak-rate", 1000, "its requests a second")
)

// soakEdits take turns, so that reloads replace a scene, a source, a vector search, a model, a plugin and a store.
// Each text has a number that rises.
var soakEdits = []struct {
	file, text string
	first      int
}{
	{"scenes.yaml", "take: %d, weight: 0.8", 50},
	{"sources.yaml", "absent_ttl: %dm", 10},
	{"sources.yaml", "< 14.%05d and", 0},
	{"trained.yaml", "examples: %d", 100_000},
	{"spare.yaml", "timeout: %dms", 1000},
	{"spare.yaml", "size: %dKiB", 1024},
}

// soakSite is the video example, with its counters, model and vector index. It has a spare cache and plugin to be
// replaced. The others last, since replacing them would free what they leak.
func soakSite(b *testing.B) *site {
	s := newSite(b, examples.Video(), "*.yaml")
	s.save("journal.yaml", "# A journal would take gigabytes of disk.")
	s.edit("trained.yaml", "  for_you:\n", "  for_you:\n    timeout: 5s\n")
	s.edit("sources.yaml", "< 14 and", "< 14.00000 and")
	s.buildDemo()
	s.addScorer("scenes.yaml", "go")
	s.save("spare.yaml", fmt.Sprintf("stores: {spare: {type: local, size: 1024KiB}}\nplugins: {spare: {wasm: %q, timeout: 1000ms}}", plugintest.Project(b, "go", "")))
	s.edit("scenes.yaml", scorerStep, scorerStep+strings.Replace(scorerStep, "scorer", "spare", 1))
	s.edit("stores.yaml", "identity: [{store: local", "identity: [{store: spare")
	s.edit("stores.yaml", "size: 256MiB", "size: 8MiB") // or it would still be filling at the end
	return s
}

var forYouPages = byUser("for_you", 1, demo.Users)

// soakPages takes turns between home, which searches the vector index and reads counters, and for_you, which runs the model.
func soakPages(path []byte, n int) []byte {
	if n%2 == 0 {
		return homePages(path, n/2)
	}
	return forYouPages(path, n/2)
}

// soak is what goes on beside the requests.
type soak struct {
	*site
	daemon *server
	rounds int
}

const eventsPerRound = 50

// round reloads the rules, records some events, and loads the records again.
func (s *soak) round() {
	edit, times := soakEdits[s.rounds%len(soakEdits)], s.rounds/len(soakEdits)
	s.edit(edit.file, fmt.Sprintf(edit.text, edit.first+times), fmt.Sprintf(edit.text, edit.first+times+1))
	for i := range eventsPerRound {
		// Each showing is followed by a watch. They are of few videos, so that lists stop growing and pages stay full.
		event, n := []string{"shown", "watch"}[i%2], (s.rounds*eventsPerRound+i)/2
		_, err := s.daemon.fetch(http.MethodPost, s.daemon.public, fmt.Sprintf("/v1/events/%s?uid=%d&item=v%d", event, 1+n%demo.Users, 1+n%7))
		s.daemon.check(err)
	}
	s.run("load", "video", filepath.Join(s.data, "video.csv"))
	s.rounds++
	testservers.Eventually(s.t, "a reload", func() bool { return s.daemon.metric("recod_reloads_total", `result="ok"`) >= float64(s.rounds) })
}

// stretch has a round each second, as far as they keep up.
func (s *soak) stretch(length time.Duration) {
	wait := s.daemon.paced(*soakRate, length)
	for end := time.Now().Add(length); time.Now().Before(end); {
		next := time.After(time.Second)
		s.round()
		<-next
	}
	wait()
}

func BenchmarkSoak(b *testing.B) {
	s := &soak{site: soakSite(b)}
	s.daemon = s.serve(soakPages)
	for s.stretch(*soakTime / 10); s.rounds < len(soakEdits); {
		s.stretch(time.Second)
	}
	requests, rounds := s.daemon.asked, s.rounds
	all := append(memoryGauges(), countGauge("goroutines", "go_goroutines"), countGauge("descriptors", "process_open_fds"))
	all.watch(s.daemon, func() { s.stretch(*soakTime / stretches) })
	requests, rounds = s.daemon.asked-requests, s.rounds-rounds
	all.report(b, fmt.Sprintf("%v of the video example, with its counters, model and vector index, and a WASM scorer: %d requests, of which none failed, with %d reloads, %d events and %d loads",
		*soakTime, requests, rounds, rounds*eventsPerRound, rounds))
}
