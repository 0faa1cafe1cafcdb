package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

const standardRules = "standard.yaml"

func standardSite(t testing.TB) *site { return newSite(t, os.DirFS("rules"), standardRules) }

func startBaseline(t testing.TB, w workload, files string) *server {
	address, ask := testservers.FreeAddress(), byUser("bench", 0, w.users)
	return start(t, address, address, string(ask(nil, 0)), ask, []string{plugintest.Program(t, "bench/baseline"), files, address})
}

// startPair serves a workload from recod and from the baseline, which must give every user the same page.
// That warms the caches too.
func startPair(s *site, w workload) (daemon, baseline *server) {
	files := w.write(s.t)
	for _, source := range append([]string{"video"}, allLists...) {
		s.run("load", source, filepath.Join(files, source+".csv"))
	}
	baseline = startBaseline(s.t, w, files)
	daemon = s.serve(baseline.ask)
	for n := range w.users {
		if got, want := daemon.ids(n), baseline.ids(n); len(want) == 0 || !slices.Equal(got, want) {
			s.t.Fatalf("%s: recod gives %v, and the baseline %v", daemon.ask(nil, n), got, want)
		}
	}
	return daemon, baseline
}

func TestTheBaselineGivesTheSamePages(t *testing.T) {
	startPair(standardSite(t), workload{users: 20, videos: interests})
}

// reportCPU takes 0 for no target.
func reportCPU(b *testing.B, name string, most float64, c comparison, notes string) {
	target := ""
	if most > 0 {
		target = fmt.Sprintf("at most %g times the baseline's CPU", most)
	}
	report(b, name, target, c.String()+notes, c.ratios.median() <= most)
}

func standard(b *testing.B, w workload, most float64) {
	reportCPU(b, "the standard scene: "+w.String(), most, compareCPU(startPair(standardSite(b), w)), "")
}

func BenchmarkStandard(b *testing.B) { standard(b, scaled(1), 1.25) }

func BenchmarkTenfold(b *testing.B) { standard(b, scaled(10), 1.25) }

func BenchmarkLongIDs(b *testing.B) {
	w := scaled(1)
	w.idBytes = 36
	standard(b, w, 1.3)
}

func BenchmarkMemcached(b *testing.B) {
	memcached, s, w := testservers.For(b, testservers.Memcached), standardSite(b), scaled(1)
	s.save("cloud.yaml", fmt.Sprintf("stores: {cloud: {type: memcached, servers: [%q]}}", memcached.Address))
	for _, key := range []string{`"cf_{params.uid}"`, `"mm_{params.uid}"`, `"learn_{params.uid}"`, `"his_{params.uid}"`, "hot"} {
		s.edit(standardRules, key+", tiers: [{store: local, ttl: 1h}, embedded]", key+", tiers: [cloud]")
	}
	daemon, baseline := startPair(s, w)
	before := daemon.reads("cloud")
	c := compareCPU(daemon, baseline)
	// Requests that want one key at one time share the read, so this is under five.
	reads := (daemon.reads("cloud") - before) / float64(daemon.asked)
	reportCPU(b, "every list from memcached, records local: "+w.String(), 6, c,
		fmt.Sprintf("; %.1f keys read a request; memcached's own CPU is left out", reads))
}
