package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/request"
	"github.com/recod/recod/internal/value"
)

// In the value of a param, these stand for the user who is asked, and the last item that they are known to have watched.
const userMark, lastMark = "{user}", "{last}"

// asking is how a scene is asked for a user's page.
type asking struct {
	params map[string]string
	// identity is a source that is taken to be the user, where that is what fills the keys of their lists.
	identity *plan.Source
}

// newAsking adds to the given params whatever fills the keys that the scene reads for a user, and that
// its recall reads for an item.
func newAsking(p *plan.Plan, scene *plan.Scene, given map[string]string) (asking, error) {
	a := asking{params: map[string]string{}}
	maps.Copy(a.params, given)
	marks := strings.Join(slices.Collect(maps.Values(given)), " ")
	recalled := map[*plan.Source]bool{}
	for _, entry := range scene.Recall {
		reach(recalled, entry.Needs)
	}
	personal, named := false, strings.Contains(marks, userMark)
	for _, s := range p.Sources {
		built := builtAs(p, s)
		if built == nil || built.Per == plan.PerSite {
			continue
		}
		param, source := filler(p, s)
		switch {
		case built.Per == plan.PerItem && recalled[s] && param != "" && !strings.Contains(marks, lastMark):
			a.offer(param, lastMark)
		case built.Per != plan.PerUser || s.Each != nil || s.PerItem:
		case param != "" && !named:
			a.offer(param, userMark)
		case source != nil && !named:
			a.identity = source
		default:
			personal = true
		}
	}
	if personal && !named && a.identity == nil && !slices.Contains(slices.Collect(maps.Values(a.params)), userMark) {
		return a, errors.New("the rules do not show which param is the log's user: say so, as in 'uid={user}'")
	}
	return a, nil
}

func (a asking) offer(param, mark string) {
	if _, given := a.params[param]; !given {
		a.params[param] = mark
	}
}

// builtAs returns the recipe of the keys that a source reads, which may be that of another source.
func builtAs(p *plan.Plan, s *plan.Source) *plan.Recipe {
	for _, other := range p.Sources {
		if other.Recipe != nil && other.SharesKeysWith(s) {
			return other.Recipe
		}
	}
	return nil
}

// filler returns the param, or else the text source, that is all of a key's one placeholder.
func filler(p *plan.Plan, s *plan.Source) (param string, source *plan.Source) {
	placeholder := s.Key.Placeholders[0]
	if len(placeholder.Variables) != 1 || placeholder.PerRow || placeholder.Variables[0].Name != strings.TrimSpace(placeholder.Text) {
		return "", nil
	}
	switch v := placeholder.Variables[0]; {
	case v.Address.Space == plan.ParamSpace:
		return p.Params[v.Address.Index].Name, nil
	case v.Address.Space == plan.SourceSpace && v.Type == value.TextType:
		return "", p.Sources[v.Address.Index]
	}
	return "", nil
}

// reach marks the sources, and all that they depend on.
func reach(reached map[*plan.Source]bool, sources []*plan.Source) {
	for _, s := range sources {
		if !reached[s] {
			reached[s] = true
			reach(reached, s.Needs)
			if gate := s.Gate(); gate != nil {
				reach(reached, gate.Sources)
			}
		}
	}
}

func (a asking) input(user, last string) request.Input {
	in, marks := request.Input{Params: map[string]any{}}, strings.NewReplacer(userMark, user, lastMark, last)
	for name, text := range a.params {
		in.Params[name] = marks.Replace(text)
	}
	if a.identity != nil {
		in.Assumed = &request.Assumption{Source: a.identity, Text: user}
	}
	return in
}

func (a asking) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(a.params)) {
		words = append(words, name+"="+a.params[name])
	}
	if a.identity != nil {
		words = append(words, fmt.Sprintf("the source %s as %s", a.identity.Name, userMark))
	}
	return strings.Join(words, ", ")
}
