package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources"
)

// newAdmin returns the admin listener of an engine that has the given rules.
func newAdmin(t *testing.T, rules string) admin {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	config := Config{DataDir: t.TempDir(), LoadOptions: func(url.Values) (data.LoadOptions, error) { return data.LoadOptions{}, nil }}
	written := os.WriteFile(path, []byte(rules), 0o600)
	e, err := engine.Open(engine.Options{
		Rules: []string{path}, DataDir: config.DataDir, Stores: map[string]sources.Store{"flaky": flaky{}}, Logger: slog.New(slog.DiscardHandler),
	})
	if err := errors.Join(written, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return admin{engine: e, metrics: prometheus.NewRegistry(), data: newDataAPI(t.Context(), e, config)}
}

// Each answer must be as documented, and each that is documented must come.
func TestTheOpenAPIDocumentIsWhatTheDataAPIDoes(t *testing.T) {
	const rules = `
params: {uid: text, session: text}
sources:
  video: {type: record, key: "v_{item.id}", fields: {title: text}}
  price: {type: record, key: "v_{item.id}", fields: {cents: number}}
  banner: {type: record, key: banner, fields: {title: text, alt: text}}
  link: {type: record, key: banner, fields: {url: text}}
  name: {type: text, key: "v_{item.id}_name"}
  takedown: {type: list, key: takedown}
  recent: {type: list, key: "r_{params.session}"}
  history: {type: list, key: "h_{params.uid}", tiers: [flaky]}
  broken: {type: list, key: h_down, tiers: [flaky]}
scenes: {home: {recall: ['["a"]'], never: [takedown]}}
`
	a, document := newAdmin(t, rules), loadDocument(t)
	answered := map[string]bool{}
	ask := func(a admin, line, body, site string) int {
		method, target, _ := strings.Cut(line, " ")
		request := localRequest(t.Context(), method, "/v1/"+target, strings.NewReader(body))
		request.Header.Set("Sec-Fetch-Site", site)
		if body == "huge" {
			request.ContentLength = limit.PostedFileBytes + 1
		}
		response := httptest.NewRecorder()
		a.handler().ServeHTTP(response, request)
		path := []string{"/v1/erase", "/v1/sources/{source}", "/v1/sources/{source}/{key}"}[strings.Count(target, "/")]
		checkDocumented(t, document, path, request, response)
		answered[fmt.Sprint(method, path, response.Code)] = true
		return response.Code
	}
	locked := a
	locked.writeToken = "s3cret"
	long := strings.Repeat(" ", 2<<20)
	for _, c := range []struct {
		lines, body string
		want        int
	}{
		{"PUT sources/video/a,PATCH sources/video/a,PUT sources/banner,PATCH sources/banner", `{"title": "A"}`, 204},
		{"GET sources/video/a,GET sources/banner", "", 200},
		{"DELETE sources/price/a,DELETE sources/link", "", 409},
		{"DELETE sources/price/a?force,DELETE sources/link?force=true", "", 204},
		{"PUT sources/name/a", `"text"`, 204},
		{"PATCH sources/video/a_name", "{}", 409},
		{"POST sources/link", "url\nx\n", 200},
		{"PATCH sources/takedown", "{}", 409},
		{"POST sources/takedown", "item\na\n", 200},
		{"POST sources/takedown", "huge", 413},
		{"POST erase", `{"session": "s1"}`, 200},
		{"POST erase", `{}`, 400},
		{"POST erase", long, 413},
		{"POST erase", `{"uid": 7}`, 503}, // A supplied store cannot delete.
		{"POST sources/broken", "item\na\n", 503},
		{"POST sources/video,GET sources/video,PUT sources/video,PATCH sources/video,DELETE sources/video", "", 400},
		{"GET sources/banner/a,PUT sources/banner/a,PATCH sources/banner/a,DELETE sources/banner/a", "", 400},
		{"POST sources/x,GET sources/x,PUT sources/x,PATCH sources/x,DELETE sources/x", "", 404},
		{"GET sources/x/a,PUT sources/x/a,PATCH sources/x/a,DELETE sources/x/a", "", 404},
		{"PUT sources/video/a,PATCH sources/video/a,PUT sources/banner,PATCH sources/banner", long, 413},
		{"GET sources/broken,DELETE sources/broken,GET sources/history/down,DELETE sources/history/down", "", 503},
		{"PUT sources/broken,PUT sources/history/down", "[]", 503},
		{"PATCH sources/broken,PATCH sources/history/down", "{}", 503},
	} {
		for line := range strings.SplitSeq(c.lines, ",") {
			if got := ask(a, line, c.body, ""); got != c.want {
				t.Errorf("%s gives %d, want %d", line, got, c.want)
			}
			if ask(locked, line, c.body, "") != http.StatusUnauthorized || ask(a, line, c.body, "cross-site") != http.StatusForbidden {
				t.Errorf("%s is open to a stranger", line)
			}
		}
	}
	ask(a, "PUT sources/name/b", `"text"`, "")
	ask(a, "POST sources/video", "{\"key\": \"b_name\"}\n{\"key\": \"c\", \"title\": \"C\"}\n", "")
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				if isDataRoute(httptest.NewRequestWithContext(t.Context(), method, path, nil)) && !answered[method+path+status] {
					t.Errorf("%s %s never gave %s", method, path, status)
				}
			}
		}
	}
}

func TestEachTokenOpensOnlyItsOwnRoutes(t *testing.T) {
	a := newAdmin(t, "sources: {hot: {type: list, key: hot}}\nscenes: {home: {recall: [hot]}}")
	for _, c := range []struct {
		admin, write, sent, host string
		wantData, wantExplain    int
	}{
		{"", "", "", "", 204, 200},
		{"", "", "", "node1.example", 403, 403},
		{"", "w", "", "", 401, 200},
		{"", "w", "w", "node1.example", 204, 403},
		{"a", "", "", "", 401, 401},
		{"a", "", "a", "node1.example", 204, 200},
		{"a", "w", "", "", 401, 401},
		{"a", "w", "x", "", 401, 401},
		{"a", "w", "a", "", 204, 200},
		{"a", "w", "w", "node1.example", 204, 401},
	} {
		a.token, a.writeToken = c.admin, c.write
		ask := func(method, path string) int {
			request := localRequest(t.Context(), method, path, strings.NewReader("[]"))
			request.Host = cmp.Or(c.host, request.Host)
			request.Header.Set("Authorization", "Bearer "+c.sent)
			response := httptest.NewRecorder()
			a.handler().ServeHTTP(response, request)
			return response.Code
		}
		if data, explain := ask("PUT", "/v1/sources/hot"), ask("GET", "/v1/explain/home"); data != c.wantData || explain != c.wantExplain {
			t.Errorf("%+v: the data API gives %d, and explain gives %d", c, data, explain)
		}
		if status := ask("GET", "/v1/sources/../explain/home"); status < 400 {
			t.Errorf("%+v: a path that leaves the data API gives %d", c, status)
		}
	}
}

func TestTokensThatWouldOpenTooMuchAreRefused(t *testing.T) {
	for want, c := range map[string]Config{
		"needs a token":                  {Admin: "0.0.0.0:0", WriteToken: "w"},
		"must differ from the API token": {Admin: "127.0.0.1:0", Token: "w", WriteToken: "w"},
		"nothing but /metrics":           {Admin: "127.0.0.1:0", AdminToken: "m", MetricsToken: "m"},
		"and the admin token":            {Admin: "127.0.0.1:0", AdminToken: "w", WriteToken: "w"},
	} {
		if err := checkAdminAccess(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
