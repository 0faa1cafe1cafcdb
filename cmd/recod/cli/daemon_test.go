package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/recod/recod/examples/demo"
)

func TestTheAPI(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", "sources: {bad: {type: text, key: hot, on_error: fail}}\nscenes: {down: {timeout: 1m, recall: [bad]}}")
	d := s.serve()
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string // the ids, or part of the problem's detail
	}{
		{"GET", "home?passport=ann&_=1", "", 200, "a c"},
		{"GET", "home?skip=a,x&skip=b&limit=1000&uid=", "", 200, "c"},
		{"POST", "home?limit=1", `{"uid": 7, "skip": ["a"], "seed": 18446744073709551615}`, 200, "c"},
		{"POST", "home", "", 200, "a b c"},
		{"GET", "home?limit=1001", "", 400, "limit"},
		{"GET", "home?seed=-1", "", 400, "seed"},
		{"GET", "home?cursor=x", "", 400, "cursor"},
		{"GET", "home?uid=1&uid=2", "", 400, "uid: it takes one value"},
		{"GET", "home?uid=%zz", "", 400, "query string"},
		{"POST", "home", `[1]`, 400, "JSON object"},
		{"POST", "home", `{"uid": }`, 400, "not valid JSON"},
		{"POST", "home", `{} {}`, 400, "extra data after"},
		{"POST", "home", "{\"uid\": \"\xff\"}", 400, "UTF-8"},
		{"POST", "home?uid=1", `{"uid": 2}`, 400, "both"},
		{"POST", "home", `{"_": "` + strings.Repeat("x", 1<<20) + `"}`, 413, "limit"},
		{"GET", "hom", "", 404, `did you mean "home"`},
		{"PUT", "home", "", 405, "GET or POST"},
		{"GET", "down", "", 503, "bad failed"},
	} {
		status, contentType, text := d.fetch(c.method, d.public+"/v1/recommend/"+c.path, c.body)
		var problem struct {
			Status int
			Detail string
		}
		_ = json.Unmarshal([]byte(text), &problem)
		isPage := contentType == "application/json" && idsIn(text) == c.want
		isProblem := contentType == "application/problem+json" && problem.Status == c.status && strings.Contains(problem.Detail, c.want)
		if status != c.status || !isPage && !isProblem {
			t.Errorf("%s %s: %d %s %.200s", c.method, c.path, status, contentType, text)
		}
	}
	d.awaitOutput("the stored value is of type list") // the cause of the 503

	for _, path := range []string{"/metrics", "/healthz", "/readyz", "/debug/pprof/"} {
		public, _, _ := d.fetch("GET", d.public+path, "")
		if admin, _, _ := d.fetch("GET", d.admin+path, ""); public != 404 || admin != 200 {
			t.Errorf("%s is %d on the public listener and %d on the admin listener", path, public, admin)
		}
	}
	if _, _, text := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(text, `recod_requests_total{outcome="ok",scene="home"} 4`) {
		t.Errorf("the metrics do not count 4 pages:\n%s", text)
	}
}

func TestTheAdminAndMetricsTokens(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("token", "s3cret\n")
	s.save("metrics-token", "scraper\n")
	d := s.serve("--admin-token-file", filepath.Join(s.rules, "token"), "--metrics-token-file", filepath.Join(s.rules, "metrics-token"))
	for request, want := range map[[2]string]int{
		{"/metrics", ""}: 401, {"/debug/pprof/", "Bearer wrong"}: 401, {"/metrics", "Bearer s3cret"}: 200, {"/readyz", ""}: 200,
		{"/metrics", "Bearer scraper"}: 200, {"/debug/pprof/", "Bearer scraper"}: 401, {"/v1/sources/hot", "Bearer scraper"}: 401,
		{"/v1/erase", "Bearer scraper"}: 401, {"/v1/explain/home", "Bearer scraper"}: 401,
	} {
		if status, _, _ := d.fetch("GET", d.admin+request[0], "", "Authorization", request[1]); status != want {
			t.Errorf("%q: %d, want %d", request, status, want)
		}
	}
}

func TestEditsLoadsAndSIGHUPReachTheDaemon(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.serve()
	s.must(d.process.Process.Signal(syscall.SIGHUP))
	d.awaitOutput("rules reloaded")

	s.save("site.yaml", siteRules+"    limit: none\n")
	d.awaitOutput("site.yaml:18:12")
	if got := d.page("home"); got != "a b c" {
		t.Errorf("after a bad edit the page is %q", got)
	}
	s.save("site.yaml", siteRules+"    limit: 1\n")
	d.awaitPage("a")
	s.load("hot", "item\nnew\n")
	d.awaitPage("new")
}

func TestSIGTERMLetsARequestFinish(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.serve()
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(d.public, "http://"))
	s.must(err)
	defer connection.Close()
	_, _ = io.WriteString(connection, "POST /v1/recommend/home HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
	response := bufio.NewReader(connection)
	_, err = response.ReadString('\n') // the handler has asked for the body
	s.must(err)

	s.must(d.process.Process.Signal(syscall.SIGTERM))
	d.awaitOutput("stopping")
	if status, _, _ := d.fetch("GET", d.admin+"/readyz", ""); status != 503 {
		t.Errorf("while stopping, /readyz is %d", status)
	}
	_, _ = io.WriteString(connection, "{}")
	if text, _ := io.ReadAll(response); idsIn(string(text)) != "a b c" {
		t.Errorf("the answer is %s", text)
	}
	<-d.exited
	if !d.process.ProcessState.Success() {
		t.Errorf("the daemon ended with %v:\n%s", d.process.ProcessState, d.printed())
	}
}

func TestTheDemo(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	d := start(t, "demo", "--data", data, "--visits", "50")
	s := &site{t: t, rules: filepath.Join(data, "demo", "rules"), data: filepath.Join(data, "demo")}
	d.awaitOutput("curl '" + d.public + "/v1/recommend/home?uid=7")
	d.awaitOutput(d.admin + "/console/")
	d.awaitOutput(filepath.Join(s.rules, "scenes.yaml"))

	scenes, err := os.ReadFile(filepath.Join(s.rules, "scenes.yaml"))
	s.must(err)
	patient := strings.NewReplacer("timeout: 200ms", "timeout: 1m", "  watch_next:\n", "  watch_next:\n    timeout: 1m\n").Replace(string(scenes))
	s.save("scenes.yaml", patient)
	for scene, want := range map[string]int{"home?uid=7": 20, "home?uid=13": 20, "home": 20, "watch_next?vid=v42": 10} {
		if got := d.page(scene); len(strings.Fields(got)) != want {
			t.Errorf("%s gives %s", scene, got)
		}
	}
	if a, b, c := d.page("home?uid=7&seed=1"), d.page("home?passport=user7@example.com&seed=1"), d.page("home?yyid=yy0007&seed=1"); a != b || a != c {
		t.Errorf("one user has three pages:\n%s\n%s\n%s", a, b, c)
	}
	hot := d.page("home?seed=1")
	d.eventually("the visitors change what is hot", func() bool { return d.page("home?seed=1") != hot })
	d.eventually("the visitors' impressions are stored", func() bool {
		_, stdout, _ := s.run("", "get", "shown", fmt.Sprint("uid=", demo.QuietUsers+1+rand.IntN(200)))
		return strings.Contains(stdout, "a counter with a half-life of 30d")
	})
	s.save("scenes.yaml", strings.Replace(patient, "limit: 20", "limit: 2", 1))
	if got := d.page("home?uid=7"); len(strings.Fields(got)) != 2 {
		t.Errorf("the request right after an edit gives %s", got)
	}
}
