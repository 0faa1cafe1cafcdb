package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

// proxy is the shipped nginx site.
type proxy struct{ *testservers.Process }

// newProxy must be called in the root of the repository, with the addresses of three nodes.
func newProxy(t *testing.T, nodes ...string) proxy {
	text, err := os.ReadFile("examples/cluster/nginx.conf")
	must(t, err)
	address := testservers.FreeAddress()
	site := strings.NewReplacer("127.0.0.1:8000", address, "127.0.0.1:8080", nodes[0], "127.0.0.1:8082", nodes[1], "127.0.0.1:8084", nodes[2],
		"_timeout 2s;", "_timeout 60s;", "_timeout 500ms;", "_timeout 60s;", // for a busy machine
	).Replace(string(text))
	return proxy{testservers.For(t, func(dir string) (*testservers.Process, error) { return testservers.Nginx(dir, address, site) })}
}

type response struct {
	*http.Response
	body string
}

// send makes a POST if there is a body, and else a GET.
func (p proxy) send(t *testing.T, path, body string) response {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+p.Address+path, strings.NewReader(body))
	must(t, err)
	got, err := http.DefaultClient.Do(request)
	must(t, err)
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	must(t, err)
	return response{got, string(text)}
}

func TestTheVideoSiteBehindNginx(t *testing.T) {
	t.Chdir("../..")
	node, admin := testservers.FreeAddress(), testservers.FreeAddress()
	p := newProxy(t, node, node, node)
	s := newSite(t, "examples/rules/video/stores.yaml")
	// The demo has too few videos for a full feed.
	videos, list := "key,title,genre,series,quality,regions\n", "key,item\n"
	for i := range 1200 {
		videos += fmt.Sprintf("x%d,Film %d,genre%d,series%d,0.9,cn\n", i, i, i%9, i)
		list += fmt.Sprintf("u7,x%d\n", i)
	}
	s.run(t, videos, "load", "video", "-")
	s.run(t, list, "load", "collaborative", "-")
	command := []string{plugintest.Program(t, "cmd/recod"), "serve", "--data", s.data, "--listen", node, "--admin", admin, "--max-wait", "0"}
	root, err := os.Getwd()
	must(t, err)
	for _, file := range s.rules {
		command = append(command, "-r", root+"/"+file)
	}
	testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.HTTP(dir, admin, "/readyz", command...)
	})

	const home = "/v1/recommend/home?uid=7"
	// page asks until a busy machine gives one that is whole.
	page := func(t *testing.T, path, body string) (page engine.Page) {
		t.Helper()
		testservers.Eventually(t, "a page is whole", func() bool {
			got := p.send(t, path, body)
			if got.StatusCode != http.StatusOK && got.StatusCode != http.StatusServiceUnavailable {
				t.Fatalf("a URL of %d bytes with a body of %d got %s: %.300s", len(path), len(body), got.Status, got.body)
			}
			page = engine.Page{}
			return got.StatusCode == http.StatusOK && json.Unmarshal([]byte(got.body), &page) == nil && page.Degraded == nil
		})
		return page
	}

	t.Run("a feed goes to its end", func(t *testing.T) {
		seen := map[string]bool{}
		for path := home + "&seed=1"; path != ""; {
			got := page(t, path, "")
			for _, item := range got.Items {
				seen[item.ID] = true
			}
			path = ""
			if got.Next != "" {
				path = home + "&cursor=" + got.Next
			}
		}
		if len(seen) != 800 {
			t.Errorf("it had %d items", len(seen))
		}
	})
	t.Run("the longest URL, body, cursor and page get through", func(t *testing.T) {
		const roomForHeaders = 500
		page(t, home+"&_pad="+strings.Repeat("x", limit.RequestBytes-roomForHeaders), "")
		page(t, home, "{"+strings.Repeat(" ", limit.RequestBytes-2)+"}")
		if got := page(t, home+"&limit=1000", ""); len(got.Items) != 1000 {
			t.Errorf("the page has %d items", len(got.Items))
		}
		if got := p.send(t, home+"&cursor="+strings.Repeat("A", limit.CursorBytes), ""); !strings.Contains(got.body, "cursor") {
			t.Errorf("the node did not judge the cursor: %s", got.body)
		}
	})
	t.Run("large requests that a node refuses do not take it out", func(t *testing.T) {
		for range 8 {
			// The node answers without reading the body, since events need a token behind a proxy.
			if got := p.send(t, "/v1/events/watch", strings.Repeat(" ", limit.RequestBytes)); got.StatusCode != http.StatusForbidden {
				t.Fatalf("got %s: %s", got.Status, got.body)
			}
		}
		page(t, home, "")
	})
}

// mockNodes puts three nodes behind the site. Each names itself in a header, and then does what answer does.
func mockNodes(t *testing.T, answer http.HandlerFunc) proxy {
	t.Chdir("../..")
	var addresses []string
	for i := range 3 {
		node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Node", fmt.Sprint(i))
			answer(w, r)
		}))
		t.Cleanup(node.Close)
		addresses = append(addresses, node.Listener.Addr().String())
	}
	return newProxy(t, addresses...)
}

func TestNginxSendsAUserToOneNodeWhereverTheParamsAre(t *testing.T) {
	p := mockNodes(t, func(http.ResponseWriter, *http.Request) {})
	used := map[string]bool{}
	for user := range 30 {
		name := []string{"uid", "passport", "yyid"}[user%3]
		query := fmt.Sprintf("?%s=%d", name, user)
		want := p.send(t, "/v1/recommend/home"+query, "").Header.Get("Node")
		used[want] = true
		for _, request := range [][2]string{
			{"/v1/events/watch", fmt.Sprintf(`{"item": "v1", %q: "%d"}`, name, user)},
			{"/v1/recommend/home", fmt.Sprintf("{\n%q : %d\n}", name, user)},
			{"/v1/recommend/home", fmt.Sprintf(`{"cursor":%q,%q:"%d"}`, strings.Repeat("A", limit.RequestBytes-100), name, user)},
			{"/v1/recommend/home" + query, `{"passport": null, "limit": 3}`},
			{"/v1/recommend/home" + query, fmt.Sprintf(`{%q: "%d"}`, name, user)},
		} {
			if got := p.send(t, request[0], request[1]).Header.Get("Node"); got != want {
				t.Errorf("%s with %.50s went to the node %q, and not %q", request[0], request[1], got, want)
			}
		}
	}
	if len(used) < 2 {
		t.Errorf("all users went to %v", used)
	}
}

func TestNginxPassesOnARefusalAndSendsItNowhereElse(t *testing.T) {
	var arrived atomic.Int64
	p := mockNodes(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	const requests = 20
	for i := range requests {
		got := p.send(t, "/v1/events/watch", fmt.Sprintf(`{"uid": %d}`, i))
		if got.StatusCode != http.StatusServiceUnavailable || got.Header.Get("Retry-After") != "1" {
			t.Fatalf("got %s, with %v", got.Status, got.Header)
		}
	}
	if arrived.Load() != requests {
		t.Errorf("the nodes got %d of %d requests", arrived.Load(), requests)
	}
}

func TestNginxKeepsOneNodeFromARequestThatBreaksThem(t *testing.T) {
	var broken atomic.Int64
	p := mockNodes(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("fatal") {
			broken.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	if got := p.send(t, "/v1/recommend/home?uid=7&fatal", ""); got.StatusCode != http.StatusBadGateway || broken.Load() != 2 {
		t.Errorf("got %s, after %d nodes", got.Status, broken.Load())
	}
}

func TestNginxSendsAnEventOrABatchToOneNodeOnly(t *testing.T) {
	var arrived atomic.Int64
	p := mockNodes(t, func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		panic(http.ErrAbortHandler) // The node may have counted the event.
	})
	for _, path := range []string{"/v1/events/watch", "/v1/events"} {
		if got := p.send(t, path, "{}"); got.StatusCode != http.StatusBadGateway || arrived.Swap(0) != 1 {
			t.Errorf("%s got %s, or did not reach exactly one node", path, got.Status)
		}
	}
}
