// Package jsontext appends single values as JSON, without allocating. It spells each value exactly as encoding/json does,
// and writes null for a value that encoding/json refuses.
package jsontext

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// plain marks the ASCII characters that need no escape. As in encoding/json, those that are special in HTML need one.
var plain = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = !strings.ContainsRune(`"\<>&`, c)
	}
	return plain
}()

// shortEscapes has the letter that follows the backslash, for each character that has such an escape.
var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends text in quotes. Each byte that is not valid UTF-8 becomes U+FFFD.
func AppendString(b []byte, text string) []byte {
	b = append(b, '"')
	written := 0
	for i := 0; i < len(text); {
		if plain[text[i]] {
			i++
			continue
		}
		c, size := utf8.DecodeRuneInString(text[i:])
		endsScriptLine := c == '\u2028' || c == '\u2029'
		if size == 1 || endsScriptLine {
			b = appendEscape(append(b, text[written:i]...), c)
			written = i + size
		}
		i += size
	}
	return append(append(b, text[written:]...), '"')
}

func appendEscape(b []byte, c rune) []byte {
	if c < utf8.RuneSelf && shortEscapes[c] != 0 {
		return append(b, '\\', shortEscapes[c])
	}
	const hex = "0123456789abcdef"
	return append(b, '\\', 'u', hex[c>>12], hex[c>>8&15], hex[c>>4&15], hex[c&15])
}

// AppendNumber appends x, or null if x is infinite or NaN.
func AppendNumber(b []byte, x float64) []byte {
	size := math.Abs(x)
	if size >= 1e-6 && size < 1e21 || x == 0 {
		return strconv.AppendFloat(b, x, 'f', -1, 64)
	}
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return append(b, "null"...)
	}
	b = strconv.AppendFloat(b, x, 'e', -1, 64)
	if end := len(b); string(b[end-3:end-1]) == "-0" { // strconv writes 1e-07 for 1e-7
		return append(b[:end-2], b[end-1])
	}
	return b
}

// AppendTime appends a time in UTC, or null if its year does not have four digits.
func AppendTime(b []byte, t time.Time) []byte {
	t = t.UTC()
	if year := t.Year(); year < 0 || year > 9999 {
		return append(b, "null"...)
	}
	return append(t.AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
}
