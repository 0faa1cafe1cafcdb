package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/plan"
)

// warnOfClashingKeys warns where the text in a placeholder could turn one source's key into another's.
func (l *loader) warnOfClashingKeys() {
	var keyed []*plan.Source
	for _, s := range l.plan.Sources {
		if s.Key == nil || s.Schema == nil {
			continue
		}
		for _, other := range keyed {
			if clash(s, other) {
				l.sources[s.Name].options["key"].WarnAt(0,
					fmt.Sprintf("the key %q of %s can be the same as the key %q of %s", s.Key.Text, s.Name, other.Key.Text, other.Name),
					"give them prefixes of which neither starts with the other")
				break
			}
		}
		keyed = append(keyed, s)
	}
}

func clash(a, b *plan.Source) bool {
	if !slices.ContainsFunc(a.Storage, func(s *plan.Store) bool { return slices.Contains(b.Storage, s) }) {
		return false
	}
	x, y := a.Key.Literals, b.Key.Literals
	switch {
	case slices.Equal(x, y):
		return a.Schema.Type != b.Schema.Type // of one type, they are two ways to read the same data
	case len(x) == 1:
		return b.Key.CanSpell(x[0])
	case len(y) == 1:
		return a.Key.CanSpell(y[0])
	}
	// Placeholders can supply any middle, so only the ends tell two templates apart.
	xEnd, yEnd := x[len(x)-1], y[len(y)-1]
	return (strings.HasPrefix(x[0], y[0]) || strings.HasPrefix(y[0], x[0])) &&
		(strings.HasSuffix(xEnd, yEnd) || strings.HasSuffix(yEnd, xEnd))
}
