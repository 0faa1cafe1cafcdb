package request

import (
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/models"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// withMissing returns a feature's column as a model takes it: a missing number is NaN, and a missing text is nil.
func (r *Request) withMissing(p *pass, result *expression.Result) value.Column {
	if result.ByRow == nil && result.Nils == nil {
		return result.Column
	}
	column := r.arena.NewColumn(result.Type, p.Size())
	for _, row := range p.Rows() {
		v := result.At(row)
		if v.Nil || result.Fault(row) != expression.OK {
			v = value.Value{Num: math.NaN(), Nil: column.Texts != nil}
		}
		column.Set(&r.arena, row, v)
	}
	return column
}

// sampler is the Observer that notes which items come to the steps of models, so that their features can be copied out.
type sampler struct {
	*Request
	// arrivals has the rows that came to a stage, in order.
	arrivals []arrival
}

type arrival struct {
	pass  *pass
	stage int
	rows  []int32
}

// Enter implements Observer.
func (s *sampler) Enter(span Span) {
	if span.Part != StagePart {
		return
	}
	if m := s.scene.Stages[span.Index].Model; m != nil && m.Scene.Index == s.scene.Index && s.scene.StageOf(m) == span.Index {
		s.arrivals = append(s.arrivals, arrival{span.pass, span.Index, s.arena.CopyOf(span.pass.Ordered())})
	}
}

// Leave implements Observer.
func (s *sampler) Leave(span Span, _ error) {
	last := len(s.arrivals) - 1
	if span.Part != StagePart || last < 0 || s.arrivals[last].stage != span.Index {
		return
	}
	if a := s.arrivals[last]; len(a.pass.inputs[a.stage]) == 0 { // The time ran out before the features were computed.
		s.arrivals = s.arrivals[:last]
	}
}

// Note implements Observer.
func (*sampler) Note(Event) {}

// arrivalsAt returns the arrivals at the step of a model: the recall's, and then the fallback's.
func (s *sampler) arrivalsAt(m *plan.Model) []arrival {
	return slices.DeleteFunc(slices.Clone(s.arrivals), func(a arrival) bool { return s.scene.Stages[a.stage].Model != m })
}

// ofCandidates returns the ids and the features of all the items that came to the step of a model.
func (s *sampler) ofCandidates(m *plan.Model) (ids []string, _ *models.Sample) {
	arrivals := s.arrivalsAt(m)
	count := 0
	for _, a := range arrivals {
		count += len(a.rows)
	}
	sample := models.NewSample(m.Name, m.Signature, m.Features, count)
	for _, a := range arrivals {
		for _, row := range a.rows {
			ids = append(ids, strings.Clone(a.pass.IDs.Text(row)))
			sample.Add(len(ids), a.pass.inputs[a.stage], row)
		}
	}
	return ids, sample
}

// ofPage returns the features of the page's items, for each model whose step ran.
func (s *sampler) ofPage() (samples []*models.Sample) {
	for _, m := range s.plan.Models {
		arrivals := s.arrivalsAt(m)
		if len(arrivals) == 0 || len(s.page) == 0 {
			continue
		}
		sample := models.NewSample(m.Name, m.Signature, m.Features, len(s.page))
		ranks := s.ranksOnPage(arrivals)
		for position, item := range s.page {
			sample.Add(ranks[position], item.inputs[arrivals[0].stage], item.row)
		}
		samples = append(samples, sample)
	}
	return samples
}

// ranksOnPage returns, by position on the page, the rank at which each item arrived, or 0.
func (s *sampler) ranksOnPage(arrivals []arrival) []int {
	ranks := make([]int, len(s.page))
	earlier := 0
	for _, a := range arrivals {
		byRow := make([]int32, a.pass.Size())
		for i, row := range a.rows {
			byRow[row] = int32(earlier + i + 1)
		}
		earlier += len(a.rows)
		for position, item := range s.page {
			if item.pass == a.pass {
				ranks[position] = int(byRow[item.row])
			}
		}
	}
	return ranks
}

// addSamples adds to a result the features that the request's Input asked for.
func (r *Request) addSamples(result *Result) {
	s, isSampling := r.observer.(*sampler)
	switch {
	case !isSampling:
	case r.sampleOf == nil:
		result.Samples = s.ofPage()
	default:
		ids, sample := s.ofCandidates(r.sampleOf)
		result.Candidates = ids
		result.Samples = []*models.Sample{sample}
	}
}
