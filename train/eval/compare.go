package eval

import "slices"

// Measurement is one line of the report: the measures of a scene, of one recall entry alone, or of a baseline.
type Measurement struct {
	Name     string `json:"name"`
	Scene    string `json:"scene,omitempty"` // empty for a baseline
	Entry    string `json:"entry,omitempty"`
	Asked    string `json:"asked,omitempty"`     // the params of the requests
	HalfLife string `json:"half_life,omitempty"` // of the trending baseline
	Measures[Estimate]
	// NewRecall is nil for logged pages, and if no held-out item is new.
	NewRecall *NewItems[Estimate] `json:"new_item_recall,omitempty"`
	// Short and Degraded count pages.
	Short    int `json:"short_pages"`
	Degraded int `json:"degraded_pages"`
	// Rewatches counts the items on the pages that their user had already watched.
	Rewatches int `json:"rewatches"`
}

// Comparison is one measurement minus another.
type Comparison struct {
	Name string `json:"name"`
	// Baseline names the row that is subtracted. If it is empty, that row has the same name under other rules.
	Baseline string `json:"baseline,omitempty"`
	Measures[Difference]
	NewRecall *NewItems[Difference] `json:"new_item_recall,omitempty"`
}

// Compare returns the differences for the scenes and entries that both rule sets have.
func Compare(measurements, against []Measurement) (all []Comparison) {
	for _, m := range measurements {
		i := slices.IndexFunc(against, func(other Measurement) bool { return other.Name == m.Name })
		if i >= 0 && m.Scene != "" {
			all = append(all, m.minus(against[i]))
		}
	}
	return all
}

// CompareWithBaselines returns each scene minus each baseline.
func CompareWithBaselines(measurements []Measurement) (all []Comparison) {
	for _, m := range measurements {
		for _, baseline := range measurements {
			if m.Scene != "" && m.Entry == "" && baseline.Scene == "" {
				c := m.minus(baseline)
				c.Baseline = baseline.Name
				all = append(all, c)
			}
		}
	}
	return all
}

func (m Measurement) minus(other Measurement) Comparison {
	c := Comparison{Name: m.Name}
	c.Measures = Measures[Difference]{
		Recall:    m.Recall.minus(other.Recall),
		NDCG:      m.NDCG.minus(other.NDCG),
		HitRate:   m.HitRate.minus(other.HitRate),
		Coverage:  m.Coverage.minus(other.Coverage),
		Diversity: m.Diversity.minus(other.Diversity),
	}
	if m.NewRecall != nil {
		c.NewRecall = &NewItems[Difference]{
			AtCut:   m.NewRecall.AtCut.minus(other.NewRecall.AtCut),
			AtVisit: m.NewRecall.AtVisit.minus(other.NewRecall.AtVisit),
		}
	}
	return c
}
