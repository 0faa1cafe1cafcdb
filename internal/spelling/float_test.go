package spelling

import (
	"errors"
	"strconv"
	"testing"
)

func TestWhole(t *testing.T) {
	const rounded = ""
	for text, want := range map[string]string{
		"7.0": "7", "-7.00": "-7", "7.": "7", "7,0": "7", "1e+05": "100000", "1.2345678E7": "12345678", "1.234567e+06": "1234567",
		"9007199254740991.0": "9007199254740991",
		"7":                  "7", "007.0": "007.0", "1.10": "1.10", "1.55e+01": "1.55e+01", "12e34567": "12e34567", "v7.0": "v7.0",
		"9007199254740992.0": rounded, "7.1e+18": rounded, "7,1E+18": rounded, "7.1E18": rounded, "1e+999": rounded,
		"1.23457E+11": rounded, "1.23457e+06": rounded, "1.6777216e+07": rounded,
	} {
		got, err := Whole(text)
		if errors.Is(err, ErrRounded) {
			got = rounded
		}
		if got != want {
			t.Errorf("%s reads as %q, want %q", text, got, want)
		}
	}
}

// FuzzWhole checks that an id which was printed as a float comes back as it was, or is refused.
func FuzzWhole(f *testing.F) {
	for _, id := range []int64{0, 7, -12, 100000, 1 << 24, 1<<53 + 1, 7100000000000000001} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id int64) {
		for _, text := range []string{strconv.FormatFloat(float64(id), 'f', 1, 64), strconv.FormatFloat(float64(id), 'g', -1, 64)} {
			if got, err := Whole(text); err == nil && got != strconv.FormatInt(id, 10) {
				t.Errorf("%d, printed as %s, reads as %s", id, text, got)
			}
		}
	})
}
