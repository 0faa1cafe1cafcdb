package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/engine/served"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// matcher picks the lines to erase. A line matches if it has all the values of any one group.
type matcher [][]wanted

// wanted is the value that one param must have. A list param must have any one of the texts.
type wanted struct {
	param *plan.Param
	texts []string
}

func newMatcher(declared []*plan.Param, groups []map[string]any) (m matcher, _ error) {
	for _, values := range groups {
		var group []wanted
		for name, given := range values {
			p, err := (&plan.Plan{Params: declared}).Param(name)
			if err != nil {
				return nil, err
			}
			v, ok, err := p.Parse(value.Heap, given)
			if err != nil {
				return nil, fmt.Errorf("param %s: %w", name, err)
			}
			if !ok {
				return nil, fmt.Errorf("param %s is empty", name)
			}
			group = append(group, wanted{p, textsOf(p, v)})
		}
		if len(group) == 0 {
			return nil, errors.New("no params were given")
		}
		m = append(m, group)
	}
	return m, nil
}

// textsOf returns a param's value as it is spelled in a key, or the ids of a list.
func textsOf(p *plan.Param, v value.Value) []string {
	switch p.Type {
	case value.ListType:
		return idsOf(v)
	case value.TextType:
		return []string{v.Text}
	}
	return []string{string(value.AppendNumber(nil, v.Num))}
}

func (m matcher) matches(params map[string]any) bool {
	return slices.ContainsFunc(m, func(group []wanted) bool {
		return !slices.ContainsFunc(group, func(w wanted) bool { return !w.matches(params) })
	})
}

// matches reads a line's param as a request would, so 7 and "7" are the same user, and an absent param has its default.
func (w wanted) matches(params map[string]any) bool {
	v, ok, err := w.param.Parse(value.Heap, params[w.param.Name])
	if !ok {
		v = w.param.Default
	}
	if err != nil || v.Nil { // An error means that the param had another type when the line was written.
		return false
	}
	return slices.ContainsFunc(textsOf(w.param, v), func(text string) bool { return slices.Contains(w.texts, text) })
}

// mentions reports whether a line has a wanted text anywhere in it.
func (w wanted) mentions(line []byte) bool {
	return slices.ContainsFunc(w.texts, func(text string) bool { return bytes.Contains(line, []byte(text)) })
}

// cannotMatch reports, without parsing it, whether a line of a journal lacks a text that each group needs.
func (m matcher) cannotMatch(line []byte) bool {
	lacks := func(w wanted) bool {
		return w.param.Type == value.TextType && w.texts[0] != w.param.Default.Text && !w.mentions(line)
	}
	hasEscapes := bytes.IndexByte(line, '\\') >= 0
	return !hasEscapes && !slices.ContainsFunc(m, func(group []wanted) bool { return !slices.ContainsFunc(group, lacks) })
}

// matchesDamaged reports whether a line that cannot be parsed may be one of the user's.
func (m matcher) matchesDamaged(line []byte) bool {
	return slices.ContainsFunc(slices.Concat(m...), func(w wanted) bool { return w.mentions(line) })
}

// matchesJournalLine reports whether a line of a journal is to be erased.
func (m matcher) matchesJournalLine(text []byte) (bool, error) {
	if m.cannotMatch(text) {
		return false, nil
	}
	line, err := Parse(string(text))
	switch {
	case errors.Is(err, errNewer):
		return false, err
	case err == nil:
		return m.matches(line.Params), nil
	}
	return m.matchesServedLine(text) // The line is damaged, or is other JSON that a user has put in the folder.
}

// matchesServedLine reports whether a line of a served log is to be erased. Such a line has its params as they were sent.
func (m matcher) matchesServedLine(text []byte) (bool, error) {
	var line struct {
		Version int            `json:"v"`
		Params  map[string]any `json:"params"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&line)
	switch {
	case line.Version > served.Version:
		return false, errNewer
	case err == nil:
		return m.matches(line.Params), nil
	}
	return m.matchesDamaged(text), nil
}
