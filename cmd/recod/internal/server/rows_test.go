package server

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/sources"
)

// rowRules have rows whose fields differ in number, and rows whose fields differ only in name.
const rowRules = `
params: {uid: text, genre: text}
sources:
  history: {type: list, key: "h_{params.uid}", tiers: [flaky]}
scenes:
  resume: {recall: ['["a", "b"]'], fields: {progress: 0.5}}
  plain: {recall: ['["c"]'], never: [history]}
  new: {recall: ['["d"]'], fields: {badge: '"new"'}}
  hot_in: {recall: ['[params.genre]'], fields: {badge: '"hot"', genre: params.genre}}
  home:
    timeout: 1m
    rows: [resume, plain, new, {scene: hot_in, each: '["e"]', params: {genre: each.id}, title: "Hot in {each.id}"}, {scene: new, when: false}]
`

func openRows(t *testing.T) *engine.Engine {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(rowRules), 0o600); err != nil {
		t.Fatal(err)
	}
	e, err := engine.Open(engine.Options{Rules: []string{path}, Stores: map[string]sources.Store{"flaky": flaky{}}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func TestEachItemOfAPageOfRowsHasTheFieldsOfItsOwnScene(t *testing.T) {
	response := httptest.NewRecorder()
	api{engine: openRows(t)}.ServeHTTP(response, localRequest(t.Context(), http.MethodGet, "/v1/recommend/home", nil))
	var page engine.Page
	if err := json.Unmarshal(response.Body.Bytes(), &page); err != nil {
		t.Fatal(err)
	}
	var fields []map[string]any
	for _, item := range page.Items {
		fields = append(fields, item.Fields)
	}
	const want = "[map[progress:0.5] map[progress:0.5] map[] map[badge:new] map[badge:hot genre:e]]"
	if got := fmt.Sprint(fields); got != want {
		t.Errorf("the fields are %s, want %s", got, want)
	}
}

func TestAPageOfRowsAndItsExplanationAreAsTheOpenAPIDocumentSays(t *testing.T) {
	e := openRows(t)
	document := loadDocument(t)
	public := api{engine: e}
	private := admin{engine: e, metrics: prometheus.NewRegistry()}.handler()
	for _, c := range []struct {
		handler          http.Handler
		operation, query string
		want             int
	}{
		{public, "/v1/recommend/", "uid=1", 200},
		{public, "/v1/recommend/", "uid=down", 503},
		{public, "/v1/recommend/", "uid=1&cursor=x", 400},
		{private, "/v1/explain/", "uid=1&_why=c", 200},
		{private, "/v1/explain/", "uid=down&_why=c", 200},
	} {
		request := localRequest(t.Context(), http.MethodGet, c.operation+"home?"+c.query, nil)
		response := httptest.NewRecorder()
		c.handler.ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s gives %d: %s", request.URL, response.Code, response.Body)
		}
		checkDocumented(t, document, c.operation+"{scene}", request, response)
	}
}
