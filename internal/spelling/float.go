package spelling

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A float represents every whole number below these limits exactly. Above them, neighbouring numbers round to the same float.
const (
	ExactFloat32 = 1 << 24
	ExactFloat64 = 1 << 53
)

// ErrRounded is the error for an id that may have lost digits by being stored as a float.
var ErrRounded = errors.New("is a float that may have lost digits, so two ids could have become one")

// floatPattern matches 7.0 and 7.1e+18. Its groups are the mantissa and the exponent.
var floatPattern = regexp.MustCompile(`^-?(?:(?:0|[1-9]\d*)(?:\.0*|,0)|([1-9](?:[.,]\d+)?)([eE]\+?\d{1,3}))$`)

// IsFloat reports whether text is a whole number written the way that programs print a float: 7.0, 7.1e+18 or 7.1E18.
// 1e5 does not count, because it is far more likely to be a hexadecimal id.
func IsFloat(text string) bool {
	if !strings.ContainsAny(text, ".,+") {
		return false
	}
	_, _, ok := wholeFloat(text)
	return ok
}

// Whole rewrites a whole number that is written as a float: 7.0 becomes 7, and 1e+05 becomes 100000. Other text is
// returned unchanged. The error wraps ErrRounded if the float may have lost digits.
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

// wholeFloat parses text if it matches floatPattern and is a whole number. parts holds the submatches.
func wholeFloat(text string) (x float64, parts []string, ok bool) {
	// This test rejects most ids and numbers, at far less cost than the pattern.
	endsAsWhole := strings.HasSuffix(text, "0") || strings.HasSuffix(text, ".")
	if !strings.ContainsAny(text, "eE") && (!endsAsWhole || !strings.ContainsAny(text, ".,")) {
		return 0, nil, false
	}
	parts = floatPattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, nil, false
	}
	x, _ = strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // too large a number is infinite
	return x, parts, x == math.Trunc(x)
}

// isAbbreviated reports whether a number such as 1.23457E+11 may have been rounded. Spreadsheets, %g and 32-bit floats
// all round, and all write a sign in the exponent. R also writes the sign, but uses an exponent only for round numbers.
func isAbbreviated(size float64, mantissa, exponent string) bool {
	_, power, signed := strings.Cut(exponent, "+")
	if !signed {
		return false
	}
	decimals := max(len(mantissa)-len("1."), 0)
	isRound := decimals <= 1 && size < 1e11 // spreadsheets abbreviate from 1e11 up
	hasEveryDigit := decimals >= atoi(power) && size < ExactFloat32
	return !isRound && !hasEveryDigit
}
