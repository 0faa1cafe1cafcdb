package spelling

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestNumbers(t *testing.T) {
	for column, want := range map[string]string{
		"1.5|-2|1e3|45%|−1":     "1.5 -2 1000 0.45 -1",
		"1.234":                 "1.234",
		"1,234|1,234.5":         "1234 1234.5",
		"1.234|0,5|1.234.567,5": "1234 0.5 1.2345675e+06",
		"1 234,5|1'000":         "1234.5 1000",
		"1,234":                 "ambiguous",
		";1,234":                "1.234",
		";1.234":                "ambiguous",
		"0.5|0,5":               "ambiguous",
		"1,2,3":                 "not a number",
		"NaN":                   "not a number",
		"1e999":                 "not a number",
		"0x10":                  "not a number",
	} {
		cells, semicolons := strings.CutPrefix(column, ";")
		n := Numbers{CommaLikely: semicolons}
		if got := readColumn(cells, n.Learn, n.Parse); !strings.Contains(got, want) {
			t.Errorf("%s reads as %s, want %s", column, got, want)
		}
	}
}

func TestAGuessThatALaterValueContradictsIsAnError(t *testing.T) {
	if got := readColumn("01.02.2024|01.13.2024", func(string) {}, new(Times).Parse); !strings.Contains(got, "more than one order") {
		t.Errorf("got %s", got)
	}
	var n Numbers
	if got := readColumn("1.234|0,5", func(string) {}, n.Parse); !strings.Contains(got, `the earlier "1.234"`) {
		t.Errorf("got %s", got)
	}
}

func TestTimes(t *testing.T) {
	const day, evening = "2024-01-31T00:00:00Z", "2024-01-31T18:30:00Z"
	for want, columns := range map[string][]string{
		day: {
			"2024-01-31", "2024/1/31", "31.01.2024", "31/01/2024", "1/31/24", "31-Jan-24", "31 january 2024",
			"Jan 31st, 2024", "Wednesday, January 31, 2024", "2024年1月31日", "20240131",
		},
		evening: {
			evening, "2024-01-31 18:30", "2024-02-01T02:30:00+08:00", "2024-02-01 02:30:00.000+08", "1/31/2024 6:30 pm",
			"2024-01-31 18:30:00 UTC", "Wed, 31 Jan 2024 18:30:00 GMT", "20240131183000", "202401311830",
			"1706725800", "1706725800.0", "1706725800000", "1706725800000000", "1706725800000000000",
		},
		"1995-01-01T00:00:00Z":        {"1995", "1995.0"},
		"2024-02-01T00:00:00Z " + day: {"01/02/2024|31/01/2024", "02/01/2024|01/31/2024", "01.02.2024|2024-01-31"},
		"more than one order":         {"01/02/2024", "24/01/31|24/02/15", "24-01-15"},
		"a date or a Unix time":       {"202401", "240131", "2024.01", "31012024", "2024013118"},
		"1968-01-31":                  {"1/31/68"},
		"other way round":             {"31/01/2024|01/31/2024"},
		"day number":                  {"45322"},
		"not a time":                  {"2024-02-30", "yesterday", "2024-01-31 18:30 CST"},
	} {
		for _, column := range columns {
			var times Times
			got := readColumn(column, times.Learn, func(text string) (string, error) {
				parsed, err := times.Parse(text)
				return parsed.UTC().Format(time.RFC3339), err
			})
			if !strings.Contains(got, want) {
				t.Errorf("%s reads as %s, want %s", column, got, want)
			}
		}
	}
}

func TestNumbersInAColumnOfDates(t *testing.T) {
	for _, c := range []struct {
		column string
		unit   TimeUnit
		want   string
	}{
		{"1813|1813.0|2150|18130128", UnknownUnit, "1813-01-01 1813-01-01 2150-01-01 1813-01-28"},
		{"819590400|0|-86400|1234567|-1000000000", UnknownUnit, "1995-12-22 1970-01-01 1969-12-31 1970-01-15 1938-04-24"},
		{"63072000000|86400000|819590400000", UnknownUnit, "1972-01-01 1970-01-02 1995-12-22"},
		{"1706725800|1706725800000", UnknownUnit, "2024-01-31 2024-01-31"},
		{"800", UnknownUnit, "ambiguous"},
		{"-500", UnknownUnit, "ambiguous"},
		{"1997|0", UnknownUnit, "ambiguous"},
		{"819590400|-1", UnknownUnit, "ambiguous"},
		{"19753", UnknownUnit, "ambiguous"},
		{"2958465", UnknownUnit, "ambiguous"},
		{"63072000000", UnknownUnit, "ambiguous"},
		{"800|1997", Years, "0800-01-01 1997-01-01"},
		{"-500", Years, "not a year"},
		{"1|61|45322.5|2958465", ExcelDays, "1900-01-01 1900-03-01 2024-01-31 9999-12-31"},
		{"19753", UnixDays, "2024-01-31"},
		{"1813", UnixSeconds, "1970-01-01"},
	} {
		times := Times{Calendar: true, Unit: c.unit}
		got := readColumn(c.column, times.Learn, func(text string) (string, error) {
			parsed, err := times.Parse(text)
			return parsed.UTC().Format(time.DateOnly), err
		})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s reads as %s, want %s", c.column, got, c.want)
		}
	}
}

func readColumn[T any](column string, learn func(string), parse func(string) (T, error)) string {
	var values []string
	for cell := range strings.SplitSeq(column, "|") {
		learn(cell)
	}
	for cell := range strings.SplitSeq(column, "|") {
		v, err := parse(cell)
		if err != nil {
			return err.Error()
		}
		values = append(values, fmt.Sprint(v))
	}
	return strings.Join(values, " ")
}
