package eval

import "slices"

// Measurement is the measures of a scene, of one of its recall entries alone, or of the most watched items.
type Measurement struct {
	Name  string `json:"name"`
	Scene string `json:"scene,omitempty"`
	Entry string `json:"entry,omitempty"`
	Asked string `json:"asked,omitempty"` // with these params
	Measures[Estimate]
	// These count pages.
	Short    int `json:"short_pages"`
	Degraded int `json:"degraded_pages"`
}

// Comparison is a measurement of one rule set less the same measurement of another.
type Comparison struct {
	Name string `json:"name"`
	Measures[Difference]
}

// Compare returns the differences for the measurements that both rule sets have.
func Compare(measurements, against []Measurement) (all []Comparison) {
	for _, measurement := range measurements {
		if i := slices.IndexFunc(against, func(other Measurement) bool { return other.Name == measurement.Name }); i >= 0 && measurement.Scene != "" {
			mine, theirs := measurement.Measures, against[i].Measures
			all = append(all, Comparison{measurement.Name, Measures[Difference]{
				mine.Recall.less(theirs.Recall), mine.NDCG.less(theirs.NDCG), mine.HitRate.less(theirs.HitRate),
				mine.Coverage.less(theirs.Coverage), mine.Diversity.less(theirs.Diversity),
			}})
		}
	}
	return all
}
