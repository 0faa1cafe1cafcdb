package engine

import (
	"context"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
)

// SampleUsers returns a few stored values of each param that identifies a user, by the param's name. It is for recod's own
// console, and later releases may change or remove it.
func (e *Engine) SampleUsers(ctx context.Context) (map[string][]string, error) {
	const usersPerParam = 2
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	// A store may have to pass over many other keys to find one that matches.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()

	users := map[string][]string{}
	for _, param := range g.Plan.PersonalParams() {
		users[param.Name] = []string{}
		for _, s := range sourcesKeyedBy(g.Plan, param) {
			if found := g.Reader.SampleKeyParts(ctx, s, usersPerParam); found != nil {
				users[param.Name] = found
				break
			}
		}
	}
	return users, nil
}

// sourcesKeyedBy returns the stored sources whose only placeholder is filled by a param, directly or through computed sources.
func sourcesKeyedBy(p *plan.Plan, param *plan.Param) (keyed []*plan.Source) {
	inputs := p.SourceInputs()
	for _, s := range p.Sources {
		hasOneKey := s.Stored() && s.Each == nil && !s.PerItem && len(s.Key.Placeholders) == 1
		if hasOneKey && slices.Equal(inputs.Of(s.Key.Placeholders...).Direct, []*plan.Param{param}) {
			keyed = append(keyed, s)
		}
	}
	return keyed
}
