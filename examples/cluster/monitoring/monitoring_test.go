// Package monitoring checks the example's files for Prometheus, Alertmanager, Grafana and systemd with the real tools.
package monitoring

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recod/recod/internal/testservers"
)

func TestToolsAcceptTheFiles(t *testing.T) {
	for _, command := range []string{
		"promtool check config prometheus.yml",
		"promtool check rules --lint-fatal alerts.yml",
		"promtool test rules alerts_test.yml",
		"amtool check-config alertmanager.yml",
	} {
		t.Run(command, func(t *testing.T) { run(t, strings.Fields(command)...) })
	}
}

func TestEveryAlertIsShownToFire(t *testing.T) {
	cases := read(t, "alerts_test.yml")
	for _, name := range find(t, `- alert: (\w+)`, read(t, "alerts.yml")) {
		if !strings.Contains(cases, `{alertname="`+name+`"}`) {
			t.Errorf("alerts_test.yml has no case for %s", name)
		}
	}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	program, err := os.Executable() // any will do, so long as it exists
	must(t, err)
	unit := write(t, "recod.service", strings.ReplaceAll(read(t, "../recod.service"), "/usr/local/bin/recod", program))
	// A setting that it does not know is only a warning.
	if said := run(t, "systemd-analyze", "verify", unit); strings.Contains(said, "recod.service") {
		t.Error(said)
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(read(t, "grafana.json")), &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "query", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	file, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	must(t, err)
	run(t, "promtool", "check", "rules", "--lint=none", write(t, "rules.yml", string(file)))
}

func TestRecodMetricsAreDocumented(t *testing.T) {
	var documented []string
	for _, row := range find(t, "(?m)^\\| (`recod_.*)", read(t, "../../../docs/http.md")) {
		names, rest, _ := strings.Cut(row, "|")
		for _, name := range find(t, `(recod_\w+)`, names) {
			if strings.Contains(rest, "histogram") {
				documented = append(documented, name+"_bucket", name+"_sum", name+"_count")
			} else {
				documented = append(documented, name)
			}
		}
	}
	checkUsed(t, "recod", documented)
}

func TestRuntimeMetricsExist(t *testing.T) {
	registry := prometheus.NewRegistry() // with the collectors that server.Run has
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	checkUsed(t, "go|process", scrape(t, server.URL))
}

func TestHostMetricsExist(t *testing.T) {
	exporter := testservers.For(t, func(dir string) (*testservers.Process, error) {
		address := testservers.FreeAddress()
		return testservers.HTTP(dir, address, "/", "prometheus-node-exporter", "--web.listen-address="+address, "--no-collector.systemd")
	})
	checkUsed(t, "node", scrape(t, "http://"+exporter.Address))
}

// checkUsed wants every metric with one of the prefixes, in the alerts or the dashboard, to be known.
func checkUsed(t *testing.T, prefixes string, known []string) {
	t.Helper()
	for _, file := range []string{"alerts.yml", "grafana.json"} {
		for _, name := range find(t, `\b((?:`+prefixes+`)_\w+)`, read(t, file)) {
			if !slices.Contains(known, name) && name != "node_exporter" {
				t.Errorf("%s uses %s, and there is no such metric", file, name)
			}
		}
	}
}

// scrape returns the names of a server's series.
func scrape(t *testing.T, url string) []string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return find(t, `(?m)^(\w+)`, string(text))
}

// find returns what a pattern's group matches, which must be something.
func find(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	if _, err := exec.LookPath(command[0]); err != nil {
		testservers.SkipMissing(t, command[0])
	}
	said, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command[0], err, said)
	}
	return string(said)
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(file, []byte(text), 0o644)) // systemd warns of a unit that others cannot read
	return file
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
