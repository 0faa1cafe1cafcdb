package jsontext

import (
	"encoding/json"
	"math"
	"testing"
	"time"
)

func FuzzValuesAreSpeltAsByEncodingJSON(f *testing.F) {
	var everyByte []byte
	for c := range 256 {
		everyByte = append(everyByte, byte(c))
	}
	for _, text := range []string{"", "v1", `a"b\c`, "电影\u2028\u2029\ufffd😀", "\xe7\x94", string(everyByte)} {
		f.Add(text, 0.0, int64(0))
	}
	for _, number := range []float64{math.Copysign(0, -1), 0.1, 1e-6, 9.9e-7, -1e-10, 1e-100, 5e-324, 1e21, -9.9e20, math.Inf(-1), math.NaN()} {
		f.Add("", number, int64(0))
	}
	const firstOfYear0, firstOfYear10000 = -62167219200000, 253402300800000
	for _, millis := range []int64{1, 1700000000120, firstOfYear0 - 1, firstOfYear0, firstOfYear10000 - 1, firstOfYear10000} {
		f.Add("", 0.0, millis)
	}
	f.Fuzz(func(t *testing.T, text string, number float64, millis int64) {
		check := func(got []byte, x any) {
			want, err := json.Marshal(x)
			if err != nil {
				want = []byte("null")
			}
			if string(got) != "["+string(want) {
				t.Errorf("got %s, want [%s", got, want)
			}
		}
		check(AppendString([]byte("["), text), text)
		check(AppendNumber([]byte("["), number), number)
		check(AppendTime([]byte("["), time.UnixMilli(millis)), time.UnixMilli(millis).UTC())
	})
}
