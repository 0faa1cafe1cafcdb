package eval

import "slices"

// Measurement is one line of the report: the measures of a scene, of one recall entry alone, or of the most watched items.
type Measurement struct {
	Name  string `json:"name"`
	Scene string `json:"scene,omitempty"`
	Entry string `json:"entry,omitempty"`
	Asked string `json:"asked,omitempty"` // the params of the requests
	Measures[Estimate]
	// Short and Degraded count pages.
	Short    int `json:"short_pages"`
	Degraded int `json:"degraded_pages"`
}

// Comparison is a measurement under one rule set minus the same measurement under another.
type Comparison struct {
	Name string `json:"name"`
	Measures[Difference]
}

// Compare returns the differences for the scenes and entries that both rule sets have.
func Compare(measurements, against []Measurement) (all []Comparison) {
	for _, measurement := range measurements {
		if i := slices.IndexFunc(against, func(other Measurement) bool { return other.Name == measurement.Name }); i >= 0 && measurement.Scene != "" {
			mine := measurement.Measures
			theirs := against[i].Measures
			all = append(all, Comparison{measurement.Name, Measures[Difference]{
				Recall:    mine.Recall.minus(theirs.Recall),
				NDCG:      mine.NDCG.minus(theirs.NDCG),
				HitRate:   mine.HitRate.minus(theirs.HitRate),
				Coverage:  mine.Coverage.minus(theirs.Coverage),
				Diversity: mine.Diversity.minus(theirs.Diversity),
			}})
		}
	}
	return all
}
