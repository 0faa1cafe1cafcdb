package format

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

func TestAListFieldOfAHash(t *testing.T) {
	for text, want := range map[string][]string{
		`["Adult", "a|b"]`:   {"Adult", "a|b"},
		`['Adult' 'Drama']`:  {"Adult", "Drama"},
		`{"Sci Fi",NULL}`:    {"Sci Fi"},
		`{Adult}`:            {"Adult"},
		`[Adult]`:            {"[Adult]"},
		`[12]`:               {"12"},
		`[7.0, 12.0]`:        {"7", "12"},
		`['a' ... 'z']`:      nil,
		`[7.1e+18]`:          nil,
		`Crime, Mystery`:     {"Crime, Mystery"},
		`(no genres listed)`: {"(no genres listed)"},
		`[a]|[b]`:            {"[a]", "[b]"},
		`[a|b]`:              {"[a", "b]"},
		`7.0|a, b`:           {"7.0", "a, b"},
	} {
		v, err := parseValue(value.ListType, text)
		if (err != nil) != (want == nil) || err == nil && !slices.Equal(v.List().IDs(), want) {
			t.Errorf("%s reads as %v, %v; want %q", text, v.Ref, err, want)
		}
	}
}

func TestAVectorFieldOfAHash(t *testing.T) {
	for _, text := range []string{"1|0.5", "[1.  0.5]", "{1,0.5}"} {
		if v, err := parseValue(value.VectorType, text); err != nil || !slices.Equal(v.Ref.([]float64), []float64{1, 0.5}) {
			t.Errorf("%s reads as %v, %v", text, v.Ref, err)
		}
	}
}

func TestAPrintedListIsNotTheTextFormat(t *testing.T) {
	for _, text := range []string{"['a', 'b']", "{a,b}"} {
		if _, err := named("text").Decode(lists, store.Value{Bytes: []byte(text)}); err == nil || !strings.Contains(err.Error(), "in brackets") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// FuzzListField checks that the list field which recod writes to a hash reads back the same.
func FuzzListField(f *testing.F) {
	f.Add("[REC]", "")
	f.Add(`["a`, `b"]`)
	f.Add("['a'", "")
	f.Fuzz(func(t *testing.T, a, b string) {
		l := value.Heap.Unscored([]string{a, b})
		text, err := formatListField(l)
		if err != nil {
			return
		}
		if v, err := parseValue(value.ListType, text); err != nil || !slices.Equal(v.List().IDs(), l.IDs()) {
			t.Errorf("%q was written as %q, and reads as %v, %v", l.IDs(), text, v.Ref, err)
		}
	})
}

func TestAnOldYearInAHash(t *testing.T) {
	if v, err := parseValue(value.TimeType, "1813"); err != nil || v.Go(value.TimeType).(time.Time).Year() != 1813 {
		t.Errorf("got %v, %v", v, err)
	}
}
