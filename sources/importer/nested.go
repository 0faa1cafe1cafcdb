package importer

import (
	"maps"
	"slices"
)

// What Spark's ALS calls the array that it recommends, and the score in each element.
const sparkArray, sparkScore = "recommendations", "rating"

// matchNested is match for a file whose rows may each hold a whole list, as an array of objects.
// arrays has the members of each such column's objects. It returns the one that has the list, if any;
// the positions of its members follow those of the header.
func (l *layout) matchNested(header []string, arrays map[string][]string) (array string, err error) {
	_, err = l.match(header)
	if err == nil || l.score == nil || l.item.present() {
		return "", err
	}
	for _, array := range slices.Sorted(maps.Keys(arrays)) {
		outer := slices.Clone(header)
		members := arrays[array]
		outer[slices.Index(outer, array)] = ""
		if array == sparkArray {
			l.adoptSparkNames(outer, members)
		}
		if slices.ContainsFunc(members, func(name string) bool { return normal(name) == normal(l.item.name) }) {
			_, err = l.match(slices.Concat(outer, members))
			return array, err
		}
	}
	return "", err
}

// adoptSparkNames names the columns that no flag has. Spark keeps the names that the model was trained with.
func (l *layout) adoptSparkNames(outer, members []string) {
	score := slices.Index(members, sparkScore)
	if len(members) != 2 || score < 0 {
		return
	}
	adopt := func(c *column, name string) {
		if !c.named {
			c.name = name
		}
	}
	adopt(l.item, members[1-score])
	adopt(l.score, sparkScore)
	for _, key := range l.columns {
		if len(outer) == 2 && key != l.item && key != l.score && !key.spare && len(l.keys) <= 1 {
			adopt(key, outer[1-slices.Index(outer, "")])
		}
	}
}
