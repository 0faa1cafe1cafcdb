package journal

import (
	"math"
	"strconv"

	"github.com/parquet-go/jsonlite"

	"github.com/recod/recod/models"
)

// appendSamples writes the features of a page's items, as an object with a member for each model.
func appendSamples(b []byte, samples []*models.Sample) []byte {
	b = append(b, '{')
	for _, s := range samples {
		b = append(appendName(b, s.Model), '{')
		b = appendText(appendName(b, "signature"), s.Signature)
		b = appendArray(appendName(b, "ranks"), s.Ranks, func(b []byte, rank int) []byte { return strconv.AppendInt(b, int64(rank), 10) })
		b = append(appendName(b, "values"), '{')
		for _, f := range s.Features {
			if f.Texts != nil {
				b = appendTexts(appendName(b, f.Name), f.Texts)
			} else {
				b = appendArray(appendName(b, f.Name), f.Numbers, appendFeature)
			}
		}
		b = append(b, "}}"...)
	}
	return append(b, '}')
}

func appendFeature(b []byte, x float32) []byte {
	if math.IsNaN(float64(x)) {
		return append(b, "null"...)
	}
	return strconv.AppendFloat(b, float64(x), 'g', -1, 32)
}

func (p *parser) samples() (all []*models.Sample) {
	for name := range p.members {
		s := &models.Sample{Model: name}
		for member := range p.members {
			switch member {
			case "signature":
				s.Signature = p.text()
			case "ranks":
				for range p.elements {
					s.Ranks = append(s.Ranks, p.whole())
				}
			case "values":
				for feature := range p.members {
					s.Features = append(s.Features, p.featureValues(feature))
				}
			}
		}
		all = append(all, s)
	}
	return all
}

func (p *parser) featureValues(name string) models.Values {
	values := models.Values{Name: name}
	for range p.elements {
		switch p.json.Kind() {
		case jsonlite.String:
			values.Texts = append(values.Texts, p.text())
		case jsonlite.Null:
			values.Numbers = append(values.Numbers, float32(math.NaN()))
		default:
			x, err := p.json.Float()
			p.check(err)
			values.Numbers = append(values.Numbers, float32(min(max(x, -math.MaxFloat32), math.MaxFloat32)))
		}
	}
	return values
}
