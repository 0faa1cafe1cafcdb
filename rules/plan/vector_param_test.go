package plan

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// vectorOf returns nil if the param counts as not given.
func vectorOf(given any) ([]float64, error) {
	p := &Param{Name: "near", Type: value.VectorType}
	v, ok, err := p.Parse(new(value.Arena), given)
	if !ok {
		return nil, err
	}
	return v.Ref.([]float64), err
}

func TestAVectorParamIsTakenAsCallersWriteIt(t *testing.T) {
	for _, given := range []any{
		"1,-2", "[1.0, -2e0]", []string{"1", "-2"}, []any{json.Number("1"), -2.0}, []float32{1, -2}, []float64{1, -2}, []int{1, -2},
	} {
		if got, err := vectorOf(given); err != nil || !slices.Equal(got, []float64{1, -2}) {
			t.Errorf("%#v is read as %v, %v", given, got, err)
		}
	}
	for _, given := range []any{nil, "", "[]", []any{}} {
		if got, err := vectorOf(given); err != nil || got != nil {
			t.Errorf("%#v is read as %v, %v", given, got, err)
		}
	}
}

func TestAVectorParamThatIsNoVectorIsRefused(t *testing.T) {
	for _, c := range []struct {
		given any
		want  string
	}{
		{"1,x", `it has "x", which is not a number`},
		{"1,,2", `it has ""`},
		{"1,NaN", `"NaN"`},
		{"1e300", `"1e300"`},
		{[]float64{math.Inf(1)}, `"+Inf"`},
		{[]any{1, nil}, "not a number"},
		{[]any{[]any{1, 2}}, "not a number"},
		{true, "it takes a list of numbers"},
		{strings.Repeat("1,", limit.VectorLength) + "1", "more than the limit"},
	} {
		if _, err := vectorOf(c.given); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.40v gives %v, want %q", c.given, err, c.want)
		}
	}
}

// A vector that is accepted is within the limits, and is read the same once it has been written as JSON.
func FuzzVectorParam(f *testing.F) {
	for _, text := range []string{"1,2", "[0.1, -2e-3]", "[[1],[2]]", "NaN", "1e999,", "0x1p-2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		vector, _ := vectorOf(text)
		if vector == nil {
			return
		}
		isTooLarge := func(number float64) bool { return math.Abs(number) > limit.VectorNumber }
		written, err := json.Marshal(vector)
		if err != nil || len(vector) > limit.VectorLength || slices.ContainsFunc(vector, isTooLarge) {
			t.Fatalf("%v is accepted", vector)
		}
		if again, err := vectorOf(string(written)); !slices.Equal(again, vector) {
			t.Errorf("%s is read as %v, %v", written, again, err)
		}
	})
}
