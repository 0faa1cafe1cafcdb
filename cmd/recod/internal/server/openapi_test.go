package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/sources"
)

const documentedRules = `
params: {uid: text}
sources:
  history: {type: list, key: "h_{params.uid}", tiers: [flaky]}
experiments: {e: {by: params.uid, arms: {a: 1, b: 1}}}
events: {watch: {prepend: history}}
scenes:
  home:
    timeout: 1m
    recall: [{from: '["a", "b", "c", "d"]', when: experiments.e != "b"}]
    never: [history]
    steps: [score: item.rank]
    limit: 2
    paging: true
    rows: item.source
    fields: {rank: item.rank}
`

// flaky has nothing, and fails for one user.
type flaky struct{}

func (flaky) Get(_ context.Context, keys []string) (results []sources.Result) {
	for _, key := range keys {
		results = append(results, sources.Result{Err: map[string]error{"h_down": errors.New("down")}[key]})
	}
	return results
}

func (flaky) Swap(context.Context, string, []byte, []byte) (bool, error) { return true, nil }

func openEngine(t *testing.T) *engine.Engine {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	written := os.WriteFile(path, []byte(documentedRules), 0o600)
	e, err := engine.Open(engine.Options{Rules: []string{path}, Stores: map[string]sources.Store{"flaky": flaky{}}, Logger: slog.New(slog.DiscardHandler)})
	if err := errors.Join(written, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func loadDocument(t *testing.T) *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromFile("../../../../docs/openapi.yaml")
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return document
}

// provocation is a way in which a request may be wrong.
type provocation struct {
	name, query, body, token, site string
	stopping, outOfMemory          bool
}

// Every operation is asked in every way. Each answer must be as documented, and each that is documented must come.
func TestTheOpenAPIDocumentIsWhatTheHandlersDo(t *testing.T) {
	e, document := openEngine(t), loadDocument(t)
	for path, item := range document.Paths.Map() {
		if isDataRoute(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)) {
			continue // TestTheOpenAPIDocumentIsWhatTheDataAPIDoes covers these.
		}
		for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
			operation, answered := item.GetOperation(method), map[string]bool{}
			for _, p := range []provocation{
				{}, {query: "uid=down"}, {query: "uid=1&cursor=x&nope=1"}, {name: "unknown"}, {body: strings.Repeat(" ", 2<<20)},
				{token: "s3cret"}, {site: "cross-site"}, {stopping: true}, {outOfMemory: true},
			} {
				handler := requireToken(p.token, "API", api{engine: e, events: localPrograms})
				if item.Servers != nil {
					handler = admin{engine: e, metrics: prometheus.NewRegistry(), token: p.token, ready: func() bool { return !p.stopping }}.handler()
				}
				url := strings.NewReplacer("{scene}", cmp.Or(p.name, "home"), "{event}", cmp.Or(p.name, "watch")).Replace(path) +
					"?_why=a&_arm=e:a&" + cmp.Or(p.query, "uid=1") + map[bool]string{true: "&item=a"}[strings.Contains(path, "events")]
				if path == eventsPath {
					p.body = cmp.Or(p.body, `{"event": "watch"}`)
				}
				request, response := localRequest(t.Context(), method, url, strings.NewReader(p.body)), httptest.NewRecorder()
				request.Header.Set("Sec-Fetch-Site", p.site)
				others := memory.Allowance{Budget: e.Memory()}
				if p.outOfMemory {
					others.Force(int(e.Memory().Size()))
				}
				handler.ServeHTTP(response, request)
				others.Empty()
				if operation == nil {
					if response.Code < 400 {
						t.Errorf("%s %s is not documented, and gives %d", method, path, response.Code)
					}
					continue
				}
				answered[fmt.Sprint(response.Code)] = true
				checkDocumented(t, document, path, request, response)
			}
			if operation != nil && len(answered) != operation.Responses.Len() {
				t.Errorf("%s %s gave only %v", method, path, answered)
			}
		}
	}
}

// checkDocumented checks a response against the operation that the document has for a path and the request's method.
func checkDocumented(t *testing.T, document *openapi3.T, path string, request *http.Request, response *httptest.ResponseRecorder) {
	t.Helper()
	item := document.Paths.Value(path)
	route := &routers.Route{Spec: document, Path: path, PathItem: item, Method: request.Method, Operation: item.GetOperation(request.Method)}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 response.Code, Header: response.Header(), Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}
	if err := openapi3filter.ValidateResponse(t.Context(), input.SetBodyBytes(response.Body.Bytes())); err != nil {
		t.Errorf("%s %s gives %d: %v", request.Method, request.URL, response.Code, err)
	}
}

func TestTheOpenAPIDocumentHasEveryMember(t *testing.T) {
	schemas := loadDocument(t).Components.Schemas
	for _, x := range []any{
		engine.Page{}, engine.Item{}, engine.Row{}, engine.Explanation{}, explain.Account{}, explain.Read{}, explain.Key{}, explain.Entry{},
		explain.ModelScore{}, explain.Feature{}, explain.Step{}, explain.Move{}, explain.Graph{}, explain.Node{}, explain.Edge{},
	} {
		name, members := reflect.TypeOf(x).Name(), 0
		for _, field := range reflect.VisibleFields(reflect.TypeOf(x)) {
			member, option, _ := strings.Cut(field.Tag.Get("json"), ",")
			if member == "" || member == "draft" { // which only the console gets
				continue
			}
			schema := schemas[name].Value
			members++
			if schema.Properties[member] == nil || len(field.Index) == 1 && slices.Contains(schema.Required, member) != (option == "") {
				t.Errorf("%s.%s is not documented as it is", name, member)
			}
		}
		if len(schemas[name].Value.Properties) != members {
			t.Errorf("%s is documented with members that it lacks", name)
		}
	}
}

func TestANameThatIsPointedAtLoopbackGetsNothing(t *testing.T) {
	e := openEngine(t)
	for _, c := range []struct {
		url, agent, token string
		want              int
	}{
		{"http://rebound.example/console/api/rules", "", "", 403},
		{"http://rebound.example/v1/explain/home", "", "", 403},
		{"http://rebound.example/metrics", "Mozilla/5.0", "", 403},
		{"http://node1.example/debug/pprof/", "curl/8", "", 403},
		{"http://node1.example/metrics", "Prometheus/3", "", 200},
		{"http://node1.example/v1/explain/home", "Mozilla/5.0", "s3cret", 200},
		{"http://[::1]:8081/v1/explain/home", "Mozilla/5.0", "", 200},
	} {
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.url, nil), httptest.NewRecorder()
		request.URL.Host = "" // A client sends the host only as a header.
		request.Header = http.Header{"User-Agent": {c.agent}, "Authorization": {"Bearer " + c.token}}
		(admin{engine: e, metrics: prometheus.NewRegistry(), token: c.token}).handler().ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%+v: %d", c, response.Code)
		}
	}
}
