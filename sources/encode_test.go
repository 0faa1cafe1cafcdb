package sources_test

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/sources"
)

// The expected bytes follow docs/formats.md.
func TestEncodeWritesTheNativeFormat(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string
	}{
		{"hi", "0174 6869"},
		{true, "0166 01"},
		{[]sources.Entry{{ID: "a", Score: 2}}, "016c 01 0161 0000000000000040"},
		{[]string{"a", "b", "a"}, "016c 02 0161 000000000000f03f 0162 000000000000e03f"},
		{[]string{}, "016c 00"},
		{map[string]any{"n": 2, "gone": nil, "t": "x"}, "0172 016e 6e 08 0000000000000040 0174 74 01 78"},
		{map[string]any{"d": time.UnixMilli(258), "v": []float64{1}}, "0172 0164 64 08 0201000000000000 0176 76 08 000000000000f03f"},
		{map[string]any{"f": false, "n": 0.0}, "0172 0166 66 01 00 016e 6e 08 0000000000000000"},
	} {
		got, err := sources.Encode(c.value)
		if err != nil || hex.EncodeToString(got) != strings.ReplaceAll(c.want, " ", "") {
			t.Errorf("%v gave %x, %v", c.value, got, err)
		}
	}
}

func TestEncodeRefusesWhatCannotBeRead(t *testing.T) {
	for want, v := range map[string]any{
		"only as a field":            1.5,
		"a <nil> cannot be encoded":  nil,
		"empty id":                   []sources.Entry{{}},
		`the score of "a": NaN`:      []sources.Entry{{ID: "a", Score: math.NaN()}},
		"the limit is 100000":        make([]sources.Entry, 100_001),
		"the field v: +Inf":          map[string]any{"v": []float64{math.Inf(1)}},
		"the field r: a map[string]": map[string]any{"r": map[string]any{}},
	} {
		if _, err := sources.Encode(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
