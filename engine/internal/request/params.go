package request

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// bind checks the input, and gives the request its assumptions, its params and its place in a feed.
func (r *Request) bind(in Input) (err error) {
	defer r.arena.Recover(&err)
	r.assumed, err = withArms(r.plan, in.Assumed, in.Arms)
	if err != nil {
		return err
	}
	if in.Limit < 0 || in.Limit > limit.PageItems {
		return fmt.Errorf("limit must be a whole number from 1 to %d", limit.PageItems)
	}
	if err := r.bindParams(in.Params); err != nil {
		return err
	}
	r.bindCandidates(in.Candidates)
	return r.resume(in.Cursor)
}

// bindParams sets the value of every declared param. It ignores undeclared names that start with an underscore.
func (r *Request) bindParams(params map[string]any) error {
	declared := 0
	var invalid error
	r.params = r.params[:0]
	r.hasParams = false
	for _, p := range r.plan.Params {
		given, isGiven := params[p.Name]
		if isGiven {
			declared++
		}
		v, ok, err := p.Parse(&r.arena, given)
		r.hasParams = r.hasParams || ok
		switch {
		case invalid != nil:
		case err != nil:
			invalid = fmt.Errorf("param %s: %w", p.Name, err)
		case !ok && p.Required:
			invalid = fmt.Errorf("param %s is required", p.Name)
		case !ok:
			v = p.Default
		}
		r.params = append(r.params, v)
	}
	if declared == len(params) {
		return invalid
	}
	// Report an unknown name first, because it is often a misspelling of a required param.
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if strings.HasPrefix(name, "_") {
			continue
		}
		if _, err := r.plan.Param(name); err != nil {
			return err
		}
	}
	return invalid
}
