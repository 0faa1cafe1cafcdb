package format

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// EmptyPlaceholder returns the placeholder member that is stored for an empty value, since Redis has no empty collections. The
// placeholder's name is empty. No id or field has an empty name, so readers skip the placeholder.
func (f Format) EmptyPlaceholder() store.Member {
	if f.hasScores() {
		return store.Member{Value: "0"}
	}
	return store.Member{}
}

// decodeMembers decodes the members of a Redis collection as a record or a list.
func (f Format) decodeMembers(schema *value.Schema, members []store.Member) (*value.Cell, error) {
	if schema.Type == value.RecordType {
		return buildRecord(schema, func(field value.Field) (value.Value, error) {
			at := slices.IndexFunc(members, func(m store.Member) bool { return m.Name == field.Name })
			if at < 0 || members[at].Value == "" && field.Type != value.TextType {
				return value.Value{Nil: true}, nil
			}
			return parseValue(field.Type, members[at].Value)
		})
	}
	// Drop the EmptyPlaceholder. The members are copied, since they belong to the caller.
	if at := slices.IndexFunc(members, func(m store.Member) bool { return m.Name == "" }); at >= 0 {
		members = slices.Concat(members[:at], members[at+1:])
	}
	// Redis returns these members in no fixed order, and a page must not change from call to call.
	if f.Kind == Set || f.Kind == Hash {
		members = slices.SortedFunc(slices.Values(members), func(a, b store.Member) int { return strings.Compare(a.Name, b.Name) })
	}
	if f.Kind == SortedSet {
		members = withFiniteScores(members)
	}
	v, err := buildList(members)
	if err == nil && f.Kind == Hash {
		best := value.Heap.BestFirst(v.List())
		value.Heap.Index(best)
		v.Ref = best
	}
	return cellOf(v, err)
}

// InfiniteScore stands for a sorted set's +inf, since recod computes only with finite numbers. It is small enough to be
// weighted and summed without overflow.
const InfiniteScore = 0x1p1000

// withFiniteScores puts InfiniteScore, with its sign, in place of each infinite score.
func withFiniteScores(members []store.Member) []store.Member {
	isInfinite := func(m store.Member) bool { return strings.HasSuffix(m.Value, "Inf") }
	if !slices.ContainsFunc(members, isInfinite) {
		return members
	}
	members = slices.Clone(members)
	for i, m := range members {
		if isInfinite(m) {
			members[i].Value = strings.TrimSuffix(m.Value, "Inf") + formatNumber(InfiniteScore)
		}
	}
	return members
}

// formatScore formats a member's score. It turns InfiniteScore back into infinity, so that a sorted set which is
// written back keeps its infinite scores.
func (f Format) formatScore(score float64) string {
	if f.Kind == SortedSet && math.Abs(score) == InfiniteScore {
		return formatNumber(math.Inf(int(math.Copysign(1, score))))
	}
	return formatNumber(score)
}

func (f Format) encodeMembers(schema *value.Schema, cell *value.Cell) (members []store.Member, err error) {
	if schema.Type == value.ListType {
		for _, e := range cell.List().Entries() {
			m := store.Member{Name: e.ID}
			if f.Kind == SortedSet || f.Kind == Hash {
				m.Value = f.formatScore(e.Score)
			}
			members = append(members, m)
		}
		return members, nil
	}
	for i, field := range schema.Fields {
		if cell.Field(i).Nil {
			continue
		}
		text, err := formatValue(field.Type, cell.Field(i))
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		members = append(members, store.Member{Name: field.Name, Value: text})
	}
	return members, nil
}
