package eval

import "slices"

// Row is the measures of a scene, of one of its recall entries alone, or of the most watched items.
type Row struct {
	Name  string `json:"name"`
	Scene string `json:"scene,omitempty"`
	Entry string `json:"entry,omitempty"`
	Asked string `json:"asked,omitempty"` // with these params
	Measures[Estimate]
	// These count pages.
	Short    int `json:"short_pages"`
	Degraded int `json:"degraded_pages"`
}

// Comparison is a row of one rule set less the same row of another.
type Comparison struct {
	Name string `json:"name"`
	Measures[Difference]
}

// Compare returns the differences for the rows that both rule sets have.
func Compare(rows, against []Row) (all []Comparison) {
	for _, row := range rows {
		if i := slices.IndexFunc(against, func(other Row) bool { return other.Name == row.Name }); i >= 0 && row.Scene != "" {
			mine, theirs := row.Measures, against[i].Measures
			all = append(all, Comparison{row.Name, Measures[Difference]{
				mine.Recall.less(theirs.Recall), mine.NDCG.less(theirs.NDCG), mine.HitRate.less(theirs.HitRate),
				mine.Coverage.less(theirs.Coverage), mine.Diversity.less(theirs.Diversity),
			}})
		}
	}
	return all
}
