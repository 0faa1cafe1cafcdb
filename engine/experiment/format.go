package experiment

import (
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Format writes one of the goal's means for a reader.
func (g Goal) Format(mean Figure) string {
	switch {
	case !mean.IsKnown():
		return "-"
	case g.Share:
		return decimal(100*mean, 3) + "%"
	}
	return decimal(mean, 4)
}

// Change writes the lift and its interval for a reader. If the first arm's mean is too near 0 for the lift to have an interval,
// it writes the difference instead. Both texts are empty if there is no interval yet.
func (r Result) Change(g Goal) (change, interval string) {
	figures, scale, unit := [...]Figure{r.Difference, r.Low, r.High}, Figure(1), ""
	switch {
	case !r.Low.IsKnown():
		return "", ""
	case r.LiftLow.IsKnown():
		figures, scale, unit = [...]Figure{r.Lift, r.LiftLow, r.LiftHigh}, 100, "%"
	case g.Share:
		scale, unit = 100, " points"
	case g.isRatio:
		unit = " in the ratio"
	default:
		unit = " a user"
	}
	signed := func(x Figure) string {
		if x > 0 {
			return "+" + decimal(scale*x, 2) + unit
		}
		return decimal(scale*x, 2) + unit
	}
	words := strings.TrimPrefix(unit, "%") // An interval has these once.
	return signed(figures[0]), strings.TrimSuffix(signed(figures[1]), words) + " to " + signed(figures[2])
}

// decimal writes a number with at least the given significant digits, and no exponent.
func decimal(x Figure, digits int) string {
	if x == 0 {
		return "0"
	}
	const maxPlaces = 9
	// The exponent is taken after rounding, so that with two digits 0.999 becomes 1.0 and not 1.00.
	_, text, _ := strings.Cut(strconv.FormatFloat(float64(x), 'e', digits-1, 64), "e")
	exponent, _ := strconv.Atoi(text)
	places := digits - 1 - exponent
	return strconv.FormatFloat(float64(x), 'f', min(max(places, 0), maxPlaces), 64)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, thing string) string { return count(n) + " " + english.PluralWord(n, thing, "") }
