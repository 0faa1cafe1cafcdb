package spelling

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/recod/recod/value"
)

// TimeUnit is the unit of a time that is written as a number.
type TimeUnit uint8

// The values of TimeUnit. The Unix units count from the start of 1970.
const (
	UnknownUnit TimeUnit = iota
	Years
	ExcelDays
	UnixDays
	UnixSeconds
	UnixMilliseconds
	UnixMicroseconds
	UnixNanoseconds
)

// ErrTimeUnit is the error for a number that could stand for more than one time.
var ErrTimeUnit = errors.New("its unit is ambiguous")

const (
	secondsPerDay = 24 * 60 * 60
	// nearEpoch is about a year of seconds. A smaller number is seldom a Unix time.
	nearEpoch = 32e6
	// farFromEpoch is the year 2286 in Unix seconds. A larger number is probably in a finer unit.
	farFromEpoch = 1e10
)

var millisecondsPer = [...]float64{
	ExcelDays: secondsPerDay * 1000, UnixDays: secondsPerDay * 1000,
	UnixSeconds: 1000, UnixMilliseconds: 1, UnixMicroseconds: 1e-3, UnixNanoseconds: 1e-6,
}

// Digits that match a compact layout are a date, and not a Unix time. Digits that match a doubtful layout could be either.
var (
	compactLayouts  = []string{"2006", "20060102", "200601021504", "20060102150405"}
	doubtfulLayouts = []string{"2006.01", "200601", "060102", "02012006", "01022006", "2006010215"}
)

// compactDate parses digits with the first layout that gives a year from firstYear to lastYear.
func compactDate(digits string, layouts []string, firstYear, lastYear int) (time.Time, bool) {
	for _, layout := range layouts {
		if len(layout) != len(digits) {
			continue
		}
		if parsed, err := time.Parse(layout, digits); err == nil && parsed.Year() >= firstYear && parsed.Year() <= lastYear {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// asDate reads a number whose digits are a year, or a date such as 20240131.
func (t *Times) asDate(text string, x float64) (time.Time, bool) {
	digits := value.TrimZeros(text)
	if t.Calendar && len(digits) <= len("20060102") && math.Mod(x, secondsPerDay) != 0 {
		return compactDate(digits, compactLayouts, 1000, 2999)
	}
	return compactDate(digits, compactLayouts, 1870, 2099)
}

// unitBySize returns the coarsest unit of Unix time in which x is before the year 5138.
func unitBySize(x float64) TimeUnit {
	unit := UnixSeconds
	for unit < UnixNanoseconds && math.Abs(x)*millisecondsPer[unit] >= 1e14 {
		unit++
	}
	return unit
}

// UnitsPerSecond guesses the unit of the Unix time x from its size, and returns 1, 1e3, 1e6 or 1e9.
func UnitsPerSecond(x float64) float64 { return math.Pow10(3 * int(unitBySize(x)-UnixSeconds)) }

func (t *Times) learnUnit(text string, x float64) {
	unit := unitBySize(x)
	if _, isDate := t.asDate(text, x); isDate {
		unit = Years
	} else if math.Abs(x) < nearEpoch {
		return
	}
	t.shownUnit = max(t.shownUnit, unit)
}

// fromNumber converts the number x, which was written as text, to a time. An ambiguous unit is an error.
func (t *Times) fromNumber(text string, x float64) (time.Time, error) {
	if t.Unit != UnknownUnit {
		return inUnit(text, x, t.Unit)
	}
	if parsed, ok := t.asDate(text, x); ok {
		return parsed, nil
	}
	unit := unitBySize(x)
	size := math.Abs(x)
	_, mayBeDate := compactDate(value.TrimZeros(text), doubtfulLayouts, 1870, 2099)
	isFar := size*millisecondsPer[unit] > farFromEpoch*1000
	switch {
	case t.Calendar && t.shownUnit > unit && (isFar || math.Mod(x*millisecondsPer[t.shownUnit], secondsPerDay*1000) == 0):
		unit = t.shownUnit // a day near 1970, in a column of milliseconds for instance
	case mayBeDate:
		return time.Time{}, fmt.Errorf("%s could be a date or a Unix time, so %w (a date is best written as 2024-01-31)", text, ErrTimeUnit)
	case 20_000 <= x && x < 80_000:
		return time.Time{}, fmt.Errorf("%s could be a spreadsheet's day number or a Unix time, so %w", text, ErrTimeUnit)
	case t.Calendar && size < nearEpoch && !t.isNearEpoch(x):
		return time.Time{}, fmt.Errorf("%s could be a year, a day number or a Unix time, so %w", text, ErrTimeUnit)
	case t.Calendar && isFar:
		return time.Time{}, fmt.Errorf("%.60s could be a Unix time centuries away, or one near 1970 in a finer unit, so %w", text, ErrTimeUnit)
	}
	return inUnit(text, x, unit)
}

// isNearEpoch reports whether a small number is almost certainly Unix seconds, either because the rest of its column
// is, or because it is a round time of day.
func (t *Times) isNearEpoch(x float64) bool {
	const quarterHour = 15 * 60 // midnight in every time zone falls on a quarter of an hour
	if math.Abs(x) < secondsPerDay {
		return x == 0 && t.shownUnit != Years
	}
	return t.shownUnit == UnixSeconds || math.Mod(x, quarterHour) == 0
}

func inUnit(text string, x float64, unit TimeUnit) (time.Time, error) {
	switch unit {
	case Years:
		if x != math.Trunc(x) || x < 1 || x > 9999 {
			return time.Time{}, fmt.Errorf("%.60s is not a year from 1 to 9999", text)
		}
		return time.Date(int(x), time.January, 1, 0, 0, 0, 0, time.UTC), nil
	case ExcelDays:
		const leapDay, epochDay = 60, 25569 // Excel counts a 29 February in 1900
		if 0 < x && x < leapDay {
			x++
		}
		x -= epochDay
	}
	const yearOne, yearTenThousand = -62135596800e3, 253402300800e3
	milliseconds := math.Round(x * millisecondsPer[unit])
	if milliseconds < yearOne || milliseconds >= yearTenThousand {
		return time.Time{}, fmt.Errorf("%.60s is too large for a time", text)
	}
	return time.UnixMilli(int64(milliseconds)), nil
}
