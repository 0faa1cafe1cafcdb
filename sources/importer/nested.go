package importer

import (
	"maps"
	"slices"
)

// The names that Spark's ALS gives to its array of recommendations, and to the score in each element.
const sparkArray, sparkScore = "recommendations", "rating"

// matchNested is match for a file in which a row may hold a whole list, as an array of objects. arrays gives, for each
// such column, the members of its objects. matchNested returns the name of the array that holds the list, or "". The
// positions of that array's members follow the positions of the header.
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
		if slices.ContainsFunc(members, func(name string) bool { return normalizeName(name) == normalizeName(l.item.name) }) {
			_, err = l.match(slices.Concat(outer, members))
			return array, err
		}
	}
	return "", err
}

// adoptSparkNames takes the names of the key, item and score columns from the output of Spark's ALS, except where the
// user named a column. Spark keeps whatever names the model was trained with.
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
