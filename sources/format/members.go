package format

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// EmptyMark returns the member that stands for a value that has no members, since Redis has no empty collection. No id or field
// has an empty name, so readers pass over it.
func (f Format) EmptyMark() store.Member {
	if f.hasScores() {
		return store.Member{Value: "0"}
	}
	return store.Member{}
}

// decodeMembers reads one of Redis's types.
func (f Format) decodeMembers(schema *value.Schema, members []store.Member) (*value.Cell, error) {
	if schema.Type == value.RecordType {
		return record(schema, func(field value.Field) (value.Value, error) {
			at := slices.IndexFunc(members, func(m store.Member) bool { return m.Name == field.Name })
			if at < 0 || members[at].Value == "" && field.Type != value.TextType {
				return value.Value{Nil: true}, nil
			}
			return parse(field.Type, members[at].Value)
		})
	}
	if at := slices.IndexFunc(members, func(m store.Member) bool { return m.Name == "" }); at >= 0 {
		members = slices.Concat(members[:at], members[at+1:])
	}
	if f.Kind == Set || f.Kind == Hash { // whose order differs from call to call, as a page must not
		members = slices.SortedFunc(slices.Values(members), func(a, b store.Member) int { return strings.Compare(a.Name, b.Name) })
	}
	if f.Kind == SortedSet {
		members = withFiniteScores(members)
	}
	v, err := list(members)
	if err == nil && f.Kind == Hash {
		best := value.Heap.BestFirst(v.List())
		value.Heap.Index(best)
		v.Ref = best
	}
	return found(v, err)
}

// InfiniteScore stands for a sorted set's +inf, since recod computes only with finite numbers.
// It leaves room to be weighted and summed.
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
			members[i].Value = strings.TrimSuffix(m.Value, "Inf") + number(InfiniteScore)
		}
	}
	return members
}

// spellScore undoes withFiniteScores, so that a list which is written back keeps its infinite scores.
func (f Format) spellScore(score float64) string {
	if f.Kind == SortedSet && math.Abs(score) == InfiniteScore {
		return number(math.Inf(int(math.Copysign(1, score))))
	}
	return number(score)
}

func (f Format) encodeMembers(schema *value.Schema, cell *value.Cell) (members []store.Member, err error) {
	if schema.Type == value.ListType {
		for _, e := range cell.List().Entries {
			m := store.Member{Name: e.ID}
			if f.Kind == SortedSet || f.Kind == Hash {
				m.Value = f.spellScore(e.Score)
			}
			members = append(members, m)
		}
		return members, nil
	}
	for i, field := range schema.Fields {
		if cell.Field(i).Nil {
			continue
		}
		text, err := spell(field.Type, cell.Field(i))
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		members = append(members, store.Member{Name: field.Name, Value: text})
	}
	return members, nil
}
