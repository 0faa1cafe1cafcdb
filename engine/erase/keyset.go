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
}

// pattern matches the key parts that have a user's id in one placeholder, and any text in some others.
type pattern struct {
	// Regexp has a group for each placeholder that can have any text.
	Regexp *regexp.Regexp `json:"regexp"`
	// Beside has the fixed texts on either side of the id. If a group has one of them in it, the key part can also be
	// split so that the id is another: with _ beside the id, 7_a_b may be of the user 7 or of the user 7_a.
	Beside []string `json:"beside"`

	prefix string // what every match starts with
}

// newPattern returns the pattern for a key template's literals, and for the texts of its placeholders. An empty text matches
// any. idAt is the position of the user's id among the texts.
func newPattern(literals, texts []string, idAt int) (p pattern) {
	var source strings.Builder
	fixed := true
	for i, text := range texts {
		if i > 0 {
			source.WriteString(regexp.QuoteMeta(literals[i]))
			if fixed {
				p.prefix += literals[i]
			}
			if i == idAt || i == idAt+1 {
				p.Beside = append(p.Beside, literals[i])
			}
		}
		if text == "" {
			source.WriteString("(.+)")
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

// has reports whether a key part is certainly in the set.
func (s keySet) has(keyPart string) bool {
	return s.Listed[keyPart] || slices.ContainsFunc(s.Patterns, func(p pattern) bool {
		groups := p.Regexp.FindStringSubmatch(keyPart)
		return groups != nil && !slices.ContainsFunc(groups[1:], p.isAmbiguous)
	})
}

func (p pattern) isAmbiguous(group string) bool {
	return slices.ContainsFunc(p.Beside, func(literal string) bool { return strings.Contains(group, literal) })
}

// mayHave reports whether a key part matches a pattern, even if it could be another user's.
func (s keySet) mayHave(keyPart string) bool {
	return slices.ContainsFunc(s.Patterns, func(p pattern) bool { return p.Regexp.MatchString(keyPart) })
}

func (s keySet) listed() []string { return slices.Sorted(maps.Keys(s.Listed)) }

// prefixes returns the texts that the patterns' matches start with.
func (s keySet) prefixes() (all []string) {
	for _, p := range s.Patterns {
		all = append(all, p.prefix)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
