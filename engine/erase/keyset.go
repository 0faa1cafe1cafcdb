package erase

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// keySet is a set of key parts. Its JSON is part of a Notice.
type keySet struct {
	Listed   map[string]bool `json:"listed"`
	Patterns []pattern       `json:"patterns"`

	// guessed are matches of the patterns that a default or a stored value has filled. They need no search to be found.
	guessed []string
}

// pattern matches the key parts that have a user's id in one placeholder, and any text in some others.
type pattern struct {
	Regexp *regexp.Regexp `json:"regexp"`
	// ID is the text of the placeholder that has the user's id.
	ID string `json:"id"`
	// Separators has the fixed texts on either side of the id, each with the number of times that the template has it. A key
	// part that has more can be split so that the id is another: 7_a_b may be of the user 7 or of the user 7_a.
	Separators map[string]int `json:"separators"`

	prefix string // what every match starts with
}

// newPattern returns the pattern for a key template's literals, and for the texts of its placeholders. An empty text matches
// any. idAt is the position of the user's id among the texts.
func newPattern(literals, texts []string, idAt int) pattern {
	const blank = "\x00" // stands for a placeholder
	p := pattern{ID: texts[idAt], Separators: map[string]int{}}
	skeleton := blank + strings.Join(literals[1:len(texts)], blank) + blank
	var source strings.Builder
	fixed := true
	for i, text := range texts {
		if i > 0 {
			source.WriteString(regexp.QuoteMeta(literals[i]))
			if fixed {
				p.prefix += literals[i]
			}
			if i == idAt || i == idAt+1 {
				p.Separators[literals[i]] = occurrences(skeleton, literals[i])
			}
		}
		if text == "" {
			source.WriteString(".+")
			fixed = false
		}
		source.WriteString(regexp.QuoteMeta(text))
		if fixed {
			p.prefix += text
		}
	}
	p.Regexp = regexp.MustCompile("(?s)^" + source.String() + "$")
	return p
}

// occurrences counts the places where part starts in text. Unlike strings.Count, it counts those that overlap.
func occurrences(text, part string) (count int) {
	for i := range len(text) {
		if strings.HasPrefix(text[i:], part) {
			count++
		}
	}
	return count
}

func (p pattern) matches(keyPart string) bool {
	// The first two tests only save time.
	return strings.HasPrefix(keyPart, p.prefix) && strings.Contains(keyPart, p.ID) && p.Regexp.MatchString(keyPart)
}

func (p pattern) isAmbiguous(keyPart string) bool {
	for separator, count := range p.Separators {
		if occurrences(keyPart, separator) > count {
			return true
		}
	}
	return false
}

// has reports whether a key part is certainly in the set.
func (s keySet) has(keyPart string) bool {
	return s.Listed[keyPart] || slices.ContainsFunc(s.Patterns, func(p pattern) bool { return p.matches(keyPart) && !p.isAmbiguous(keyPart) })
}

// mayHave reports whether a key part matches a pattern, even if it could be another user's.
func (s keySet) mayHave(keyPart string) bool {
	return slices.ContainsFunc(s.Patterns, func(p pattern) bool { return p.matches(keyPart) })
}

func (s keySet) listed() []string { return slices.Sorted(maps.Keys(s.Listed)) }

// prefixes returns the texts that the patterns' matches start with.
func (s keySet) prefixes() (all []string) {
	for _, p := range s.Patterns {
		all = append(all, p.prefix)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
