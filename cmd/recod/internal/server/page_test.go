package server

import (
	"encoding/json"
	"math"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/value"
)

// wholePage returns a page that has every field set, unless text or number is zero.
func wholePage(text string, number float64) engine.Page {
	item := func(a, b any) engine.Item {
		return engine.Item{ID: text, Score: number, Source: text, Fields: map[string]any{"z": a, "a" + text: b}}
	}
	return engine.Page{
		Items:    []engine.Item{item(text, number), item(nil, true), item(time.Unix(1, 0).UTC(), []any{text, map[string]any{text: number}})},
		Degraded: []string{text}, Rows: []engine.Row{{Key: text, Title: text, IDs: []string{text}, Scene: text}}, Experiments: map[string]string{text: text},
		Next: "n" + text, Seed: math.MaxUint64, Rules: "r" + text, ID: "i" + text,
	}
}

// requireSet fails for any field at any depth that is empty, and that writePage could thus leave out unnoticed.
func requireSet(t testing.TB, path string, v reflect.Value) {
	switch kind := v.Kind(); {
	case v.IsZero(), (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		t.Fatalf("wholePage does not set %s", path)
	case kind == reflect.Pointer:
		requireSet(t, path, v.Elem())
	case kind == reflect.Slice:
		requireSet(t, path+"[0]", v.Index(0))
	case kind == reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() {
				requireSet(t, path+"."+field.Name, member)
			}
		}
	}
}

func FuzzPageIsSpeltAsByEncodingJSON(f *testing.F) {
	requireSet(f, "Page", reflect.ValueOf(wholePage("a", 1)))
	for i, text := range []string{"", "v1", `a"b\c`, "<b>&", "电影\u2028", "\xff\x7f\n", strings.Repeat("long", 1000)} {
		f.Add(text, []float64{0, math.Copysign(0, -1), 0.1, 1e-6, 9.9e-7, 1e21, -9.9e20}[i])
	}
	f.Fuzz(func(t *testing.T, text string, number float64) {
		if !value.Finite(number) {
			t.Skip()
		}
		whole := wholePage(text, number)
		for _, page := range []engine.Page{whole, {Items: []engine.Item{}}, {Items: []engine.Item{{ID: text, Score: number}}}} {
			got := httptest.NewRecorder()
			writePage(got, &page)
			if want, err := json.Marshal(page); err != nil || got.Body.String() != string(want)+"\n" {
				t.Errorf("got  %s\nwant %s, %v", got.Body, want, err)
			}
		}
	})
}
