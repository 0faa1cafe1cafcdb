package spelling

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A float holds every whole number below these limits. From there on, neighbours share one float.
const (
	ExactFloat32 = 1 << 24
	ExactFloat64 = 1 << 53
)

// ErrRounded is the error of an id that may have lost digits in a float.
var ErrRounded = errors.New("is a float that may have lost digits, so two ids could have become one")

// floatSpelling matches 7.0 and 7.1e+18. Its groups are the mantissa and the exponent.
var floatSpelling = regexp.MustCompile(`^-?(?:(?:0|[1-9]\d*)(?:\.0*|,0)|([1-9](?:[.,]\d+)?)([eE]\+?\d{1,3}))$`)

// IsFloat reports whether text is a whole number as programs print a float: 7.0, 7.1e+18 or 7.1E18.
// 1e5 does not count, since it is far more likely to be hexadecimal.
func IsFloat(text string) bool {
	if !strings.ContainsAny(text, ".,+") {
		return false
	}
	_, _, ok := wholeFloat(text)
	return ok
}

// Whole spells 7.0 as 7, and 1e+05 as 100000. It returns other text as it is.
// The error is ErrRounded if the digits of the whole number are no longer known.
func Whole(text string) (string, error) {
	x, parts, ok := wholeFloat(text)
	if !ok {
		return text, nil
	}
	if size := math.Abs(x); size >= ExactFloat64 || isAbbreviated(size, parts[1], parts[2]) {
		return text, fmt.Errorf("%.60q %w", text, ErrRounded)
	}
	return strconv.FormatInt(int64(x), 10), nil
}

func wholeFloat(text string) (x float64, parts []string, ok bool) {
	// Most ids and numbers are turned away here, at far less cost than by the pattern.
	endsAsWhole := strings.HasSuffix(text, "0") || strings.HasSuffix(text, ".")
	if !strings.ContainsAny(text, "eE") && (!endsAsWhole || !strings.ContainsAny(text, ".,")) {
		return 0, nil, false
	}
	parts = floatSpelling.FindStringSubmatch(text)
	if parts == nil {
		return 0, nil, false
	}
	x, _ = strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // too large a number is infinite
	return x, parts, x == math.Trunc(x)
}

// isAbbreviated reports whether a number such as 1.23457E+11 may stand for several. Spreadsheets, %g and
// 32-bit floats all round, and all sign the exponent. So does R, but it writes only round numbers so.
func isAbbreviated(size float64, mantissa, exponent string) bool {
	_, power, signed := strings.Cut(exponent, "+")
	if !signed {
		return false
	}
	decimals := max(len(mantissa)-len("1."), 0)
	isRound := decimals <= 1 && size < 1e11 // where spreadsheets start to abbreviate
	hasEveryDigit := decimals >= atoi(power) && size < ExactFloat32
	return !isRound && !hasEveryDigit
}
