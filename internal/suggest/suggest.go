// Package suggest adds hints to errors, and suggests a known name for a misspelt one.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed   = 15
	longestTypo = 100 // bytes; the distance is quadratic, and the word may come from a request
)

// Hint returns a hint for an unknown word: the known name that was probably meant, or else a list of the known names.
func Hint(word string, known []string) string {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if name, ok := Closest(word, known); ok {
		return fmt.Sprintf("did you mean %q?", name)
	}
	switch {
	case len(known) == 0:
		return "none is defined"
	case len(known) > maxListed:
		return "choose from " + strings.Join(known[:maxListed], ", ") + ", ..."
	}
	return "choose from " + strings.Join(known, ", ")
}

// synonyms are what other languages call the rule language's types.
var synonyms = map[string]string{
	"string": "text", "str": "text", "float": "number", "int": "number", "integer": "number", "double": "number",
	"bool": "flag", "boolean": "flag", "date": "time", "datetime": "time", "timestamp": "time", "array": "list",
}

// Closest returns the known name that word is probably a typo or a synonym of.
func Closest(word string, known []string) (name string, ok bool) {
	if word == "" || len(word) > longestTypo {
		return "", false
	}
	if synonym, ok := synonyms[strings.ToLower(word)]; ok && slices.Contains(known, synonym) {
		return synonym, true
	}
	best := 2 + utf8.RuneCountInString(word)/4 // one more than the furthest that counts as a typo
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if distance < best {
			name = candidate
			ok = true
			best = distance
		}
	}
	return name, ok
}
