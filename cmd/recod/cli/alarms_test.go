package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

const watchedRules = `
stores:
  far: {type: redis, servers: %q, timeout: 1m}
plugins:
  puppet: {wasm: puppet.wasm}
blooms:
  known: {store: embedded, capacity: 100, refresh: 100ms, max_age: 1h}
sources:
  distant: {type: list, key: distant, tiers: [far]}
  filtered: {type: list, key: "f_{params.uid}", bloom: known}
scenes:
  mixed: {timeout: 1m, recall: [hot, distant]}
  plugged: {timeout: 1m, recall: [hot], steps: [{plugin: {name: puppet, inputs: {do: "'%s'"}}}]}
monitors:
  mixed: {scene: mixed, every: 100ms, %s}
  plugged: {scene: plugged, every: 100ms, may_degrade: [puppet]}
alarms: {webhook: "http://%s/api/v2/alerts", labels: {site: 北京}, every: 200ms, fire_after: 400ms, resolve_after: 1s, %s}
`

func TestEachAlarmFiresAndResolvesInAlertmanager(t *testing.T) {
	t.Parallel()
	s, far := newSite(t), testservers.For(t, testservers.Behind(testservers.Redis))
	alertmanager := testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.Alertmanager(dir, "route: {receiver: nobody}\nreceivers: [{name: nobody}]")
	})
	s.must(os.Rename(plugintest.WASM(t, "plugins/plugintest/puppet"), filepath.Join(s.rules, "puppet.wasm")))
	watch := func(act, monitor, alarms string) {
		s.save("watched.yaml", fmt.Sprintf(watchedRules, far.Address, act, monitor, alertmanager.Address, alarms))
	}
	const patient = "store_latency: 1m"
	watch("score", "", patient)
	s.expect("bloom rebuild known", "in use")
	d := s.serve("--node", "one")

	// Each alarm is wanted as its labels, and then some of its summary.
	await := func(want ...string) {
		t.Helper()
		d.eventually(fmt.Sprint("the alarms ", want), func() bool {
			var alerts []struct{ Labels, Annotations map[string]string }
			_, _, text := d.fetch("GET", "http://"+alertmanager.Address+"/api/v2/alerts", "")
			s.must(json.Unmarshal([]byte(text), &alerts))
			var got []string
			for _, a := range alerts {
				l := a.Labels
				if l["node"] != "one" || l["site"] != "北京" {
					t.Fatalf("an alarm has the labels %v", l)
				}
				got = append(got, l["alertname"]+" "+l["store"]+l["monitor"]+l["plugin"]+l["bloom"]+": "+a.Annotations["summary"])
			}
			slices.Sort(got)
			return slices.EqualFunc(got, want, func(got, want string) bool {
				labels, summary, _ := strings.Cut(want, ": ")
				return strings.HasPrefix(got, labels+": ") && strings.Contains(got, summary)
			})
		})
	}

	far.Cut(true)
	await("RecodMonitorFailing mixed: is degraded: distant", "RecodStoreFailing far: of the reads at "+far.Address+" fail")
	if _, _, text := d.fetch("GET", d.admin+"/console/api/counters", ""); !strings.Contains(text, `"RecodStoreFailing far"`) {
		t.Errorf("the console has %s", text)
	}
	far.Cut(false)
	await()

	far.Delay(600 * time.Millisecond)
	watch("score", "max_latency: 500ms", "store_latency: 500ms")
	await("RecodMonitorFailing mixed: max_latency is 500ms", "RecodStoreFailing far: on average")
	far.Delay(0)

	watch("panic", "min_items: 4", patient+", bloom_age: 1s")
	await("RecodBloomAgeing known: bloom rebuild known", "RecodMonitorFailing mixed: has 3 items, and min_items is 4", "RecodPluginFailing puppet: in plugged fail")
	watch("score", "", patient)
	await()

	// An alarm that fires while Alertmanager is down gets there later.
	alertmanager.Kill()
	s.save("broken.yaml", "scenes: {x: {recall: [nope]}}")
	d.awaitOutput("posting alarms to a webhook failed")
	s.must(alertmanager.Restart())
	await(`RecodReloadFailed : broken.yaml:1: unknown name "nope"`)
	s.must(os.Remove(filepath.Join(s.rules, "broken.yaml")))
	await()
	d.awaitOutput(`msg="alarm resolved" alarm=RecodReloadFailed`)
}
