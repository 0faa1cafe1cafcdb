package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/recod/recod/internal/testservers"
)

// site is the rules, with their stores running and loaded.
type site struct {
	b                                   *testing.B
	program, rules                      string
	shared, memcached, redis, zooKeeper *testservers.Process
}

// newSite gives each user a list of so many videos, and a history of one.
func newSite(b *testing.B, users, videos int) *site {
	s := &site{
		b: b, program: filepath.Join(b.TempDir(), "recod"), rules: b.TempDir(),
		shared: testservers.For(b, testservers.Memcached), memcached: testservers.For(b, testservers.Memcached),
		redis: testservers.For(b, testservers.Redis), zooKeeper: testservers.For(b, testservers.ZooKeeper),
	}
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", s.program, "../../../cmd/recod").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	s.must(os.CopyFS(s.rules, os.DirFS("rules")))
	for name, p := range map[string]*testservers.Process{"SHARED": s.shared, "MEMCACHED": s.memcached, "REDIS": s.redis, "ZOOKEEPER": s.zooKeeper} {
		b.Setenv(name, p.Address)
	}
	b.Setenv("RECOD_TOKEN", token)
	s.load("hot", "item", 5000, func(i int) string { return fmt.Sprint("hot", i) })
	s.load("history", "key,item", users, func(i int) string { return fmt.Sprint(i, ",", firstWatch) })
	s.load("personal", "key,item", users*videos, func(i int) string { return fmt.Sprint(i/videos, ",v", 10_000+i%9973) })
	return s
}

const firstWatch = "first"

// token is what the nodes ask of each request. Without one they refuse the events that nginx passes on.
const token = "drill"

func (s *site) must(err error) {
	s.b.Helper()
	if err != nil {
		s.b.Fatal(err)
	}
}

func (s *site) load(source, header string, rows int, row func(int) string) {
	var csv strings.Builder
	csv.WriteString(header + "\n")
	for i := range rows {
		csv.WriteString(row(i) + "\n")
	}
	_, err := s.recod(csv.String(), "load", source, "-")
	s.must(err)
}

func (s *site) recod(stdin string, args ...string) (string, error) {
	command := exec.CommandContext(s.b.Context(), s.program, append(args, "-r", s.rules, "--data", s.b.TempDir())...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("recod %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// save replaces a rule file at once.
func (s *site) save(name, text string) {
	draft := filepath.Join(s.rules, ".draft")
	s.must(os.WriteFile(draft, []byte(text), 0o600))
	s.must(os.Rename(draft, filepath.Join(s.rules, name)))
}

// edited returns a file with each of some texts, which it must have, replaced by the next.
func (s *site) edited(path string, oldAndNew ...string) string {
	text, err := os.ReadFile(path)
	s.must(err)
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(string(text), oldAndNew[i]) {
			s.b.Fatalf("%s has no %q", path, oldAndNew[i])
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(string(text))
}

// node is a daemon. Its Address is that of its admin listener.
type node struct {
	*testservers.Process
	site         *site
	public, data string
}

func (s *site) startNode(flags ...string) *node {
	n := &node{site: s, public: testservers.FreeAddress(), data: s.b.TempDir()}
	admin := testservers.FreeAddress()
	n.Process = testservers.For(s.b, func(dir string) (*testservers.Process, error) {
		return testservers.HTTP(dir, admin, "/readyz",
			append([]string{s.program, "serve", "-r", s.rules, "--data", n.data, "--listen", n.public, "--admin", admin}, flags...)...)
	})
	return n
}

func (n *node) cacheFile() string { return filepath.Join(n.data, "local.cache") }

// fleet is three nodes behind the example's nginx.
type fleet struct {
	*site
	nodes []*node
	nginx *testservers.Process
}

const byUser = "hash $recod_user consistent;"

// startFleet balances the nodes by some directive.
func (s *site) startFleet(balance string) *fleet {
	f, address := &fleet{site: s}, testservers.FreeAddress()
	edits := []string{"127.0.0.1:8000", address, byUser, balance}
	edits = append(edits, "error timeout;", "error timeout non_idempotent;") // Every event has an event_id.
	for _, port := range []string{"8080", "8082", "8084"} {
		// A dozen processes share the machine, and a node must not take their bursts for its own overload.
		n := s.startNode("--max-wait", "1s")
		f.nodes, edits = append(f.nodes, n), append(edits, "127.0.0.1:"+port, n.public)
	}
	f.nginx = testservers.For(s.b, func(dir string) (*testservers.Process, error) {
		return testservers.Nginx(dir, address, s.edited("../nginx.conf", edits...))
	})
	return f
}

type answer struct {
	status           int
	retryAfter, body string
}

func fetch(ctx context.Context, client *http.Client, method, url string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Retry-After"), string(body)}, err
}

func (n *node) get(path string) string {
	got, err := fetch(n.site.b.Context(), http.DefaultClient, http.MethodGet, "http://"+n.Address+path)
	n.site.must(err)
	return got.body
}

// metric returns the sum of the series that have some labels, given as name=value.
func (n *node) metric(name string, labels ...string) (sum float64) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(n.get("/metrics")))
	n.site.must(err)
	for _, m := range families[name].GetMetric() {
		has := 0
		for _, label := range m.GetLabel() {
			if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
				has++
			}
		}
		if has == len(labels) {
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return sum
}

// lookups counts those of users' lists in a local cache.
type lookups struct{ hits, misses float64 }

func (n *node) lookups() lookups {
	count := func(result string) float64 {
		return n.metric("recod_source_reads_total", "source=personal", "tier=local", "result="+result)
	}
	return lookups{count("hit"), count("miss")}
}

func (l lookups) minus(earlier lookups) lookups {
	return lookups{l.hits - earlier.hits, l.misses - earlier.misses}
}

func (l lookups) all() float64     { return l.hits + l.misses }
func (l lookups) hitRate() float64 { return 100 * l.hits / l.all() }

// awaitSave returns once a node's file has all that its cache had when it was called.
func (n *node) awaitSave() {
	// The time is that of a save's end, in whole seconds.
	after := float64(time.Now().Unix() + 2)
	testservers.Eventually(n.site.b, "the cache is saved", func() bool {
		time.Sleep(200 * time.Millisecond)
		return n.metric("recod_local_cache_saved_timestamp_seconds") >= after
	})
}
