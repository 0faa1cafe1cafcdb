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
	"github.com/recod/recod/internal/value"
)

func FuzzPageIsSpeltAsByEncodingJSON(f *testing.F) {
	for i, text := range []string{"", "v1", `a"b\c`, "<b>&", "电影\u2028", "\xff\x7f\n", strings.Repeat("long", 1000)} {
		f.Add(text, []float64{0, math.Copysign(0, -1), 0.1, 1e-6, 9.9e-7, 1e21, -9.9e20}[i])
	}
	f.Fuzz(func(t *testing.T, text string, number float64) {
		if !value.Finite(number) {
			t.Skip()
		}
		item := func(a, b any) engine.Item {
			return engine.Item{ID: text, Score: number, Source: text, Fields: map[string]any{"z": a, "a" + text: b}}
		}
		whole := engine.Page{
			Items:    []engine.Item{item(text, number), item(nil, true), item(time.Unix(1, 0).UTC(), []any{text, map[string]any{text: number}})},
			Degraded: []string{text}, Rows: []engine.Row{{Key: text, IDs: []string{text}}}, Experiments: map[string]string{text: text},
			Next: "n" + text, Seed: math.MaxUint64, Rules: "r" + text,
		}
		for field, v := range reflect.ValueOf(whole).Fields() {
			if v.IsZero() {
				t.Fatalf("%s is not tried", field.Name)
			}
		}
		for _, page := range []engine.Page{whole, {Items: []engine.Item{}}, {Items: []engine.Item{{ID: text, Score: number}}}} {
			got := httptest.NewRecorder()
			writePage(got, &page)
			if want, err := json.Marshal(page); err != nil || got.Body.String() != string(want)+"\n" {
				t.Errorf("got  %s\nwant %s, %v", got.Body, want, err)
			}
		}
	})
}
