package spelling

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
)

// FuzzNumbers checks that a number which is read has the digits of its text, and that swapping the
// marks in both the text and the column changes nothing.
func FuzzNumbers(f *testing.F) {
	for _, text := range []string{"1234.5", "1,234.5", "1.234,5", "1 234,5", "1'234", "1e-3", "45%", "−7", "12,34,567"} {
		if _, err := new(Numbers).Parse(text); err != nil {
			f.Errorf("the seed %q is refused: %v", text, err)
		}
		f.Add(text)
	}
	for _, text := range []string{"1,234", "1_0", "Inf"} {
		f.Add(text)
	}
	swap := strings.NewReplacer(".", ",", ",", ".")
	f.Fuzz(func(t *testing.T, text string) {
		x, err := (&Numbers{Mark: ','}).Parse(text)
		if err == nil {
			if swapped, err := (&Numbers{Mark: '.'}).Parse(swap.Replace(text)); err != nil || swapped != x {
				t.Errorf("it is %v with a comma, and %v, %v with a point", x, swapped, err)
			}
		}
		x, err = new(Numbers).Parse(text)
		if err != nil {
			return
		}
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		if want := significant(mantissa); math.IsNaN(x-x) || len(want) <= 15 && math.Abs(x) > 1e-300 && significant(strconv.FormatFloat(x, 'f', -1, 64)) != want {
			t.Errorf("it is read as %v", x)
		}
	})
}

func significant(number string) string {
	return strings.Trim(strings.Join(strings.FieldsFunc(number, func(r rune) bool { return r < '0' || r > '9' }), ""), "0")
}

// FuzzTimes checks that a time is read alike whatever the row before it looked like, and that it can be written and read again.
func FuzzTimes(f *testing.F) {
	for _, text := range []string{
		"2024-01-31", "31.01.2024 18:30", "31/01/24 6:30 PM", "Wed, 31st Jan 2024 18:30:00 +0800", "2024年1月31日", "20240131183000", "1706725800.123", "-1",
	} {
		if _, err := (&Times{Order: DayFirst}).Parse(text); err != nil {
			f.Errorf("the seed %q is refused: %v", text, err)
		}
		f.Add("January 31, 2024", text)
	}
	f.Add("31/01/24", "01/31/24 6:30 PM")
	f.Add("20240131", "202401")
	f.Fuzz(func(t *testing.T, before, text string) {
		at, err := (&Times{Order: DayFirst}).Parse(text)
		column := &Times{Order: DayFirst}
		_, _ = column.Parse(before)
		if after, itsErr := column.Parse(text); (err == nil) != (itsErr == nil) || !after.Equal(at) {
			t.Errorf("it is %v, %v alone, and %v, %v after %q", at, err, after, itsErr, before)
		}
		if err != nil {
			return
		}
		if again, err := new(Times).Parse(at.UTC().Format(time.RFC3339Nano)); err != nil || !again.Equal(at) {
			t.Errorf("%v comes back as %v, %v", at, again, err)
		}
	})
}
