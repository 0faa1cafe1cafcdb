package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// In the value of a param, these stand for the user who is asked, and the last item that they are known to have watched.
const userMark, lastMark = "{user}", "{last}"

// asking is how a scene is asked for a user's page.
type asking struct {
	params map[string]string
	// identities are sources that are taken to be the user, since they fill the keys of the user's lists.
	identities []*plan.Source
}

// newAsking adds to the given params whatever fills the keys that the scene reads for a user, and that
// its recall reads for an item. Where the caller has used a mark, it adds nothing for that one.
func newAsking(p *plan.Plan, scene *plan.Scene, given map[string]string) (*asking, error) {
	a := &asking{params: map[string]string{}}
	maps.Copy(a.params, given)
	if !a.uses(lastMark) {
		for _, s := range builtPer(p, plan.PerItem, p.RecalledBy(scene)) {
			if v, ok := soleVariable(s); ok && v.Address.Space == plan.ParamSpace {
				a.offer(p.Params[v.Address.Index].Name, lastMark)
			}
		}
	}
	if a.uses(userMark) {
		return a, nil
	}
	personal := builtPer(p, plan.PerUser, p.ReadBy(scene))
	for _, s := range personal {
		switch v, ok := soleVariable(s); {
		case ok && v.Address.Space == plan.ParamSpace:
			a.offer(p.Params[v.Address.Index].Name, userMark)
		case ok && v.Address.Space == plan.SourceSpace && v.Type == value.TextType && !a.isUser(p, v):
			a.identities = append(a.identities, p.Sources[v.Address.Index])
		}
	}
	for _, s := range personal {
		if !slices.ContainsFunc(s.Key.Placeholders[0].Variables, func(v expression.Variable) bool { return a.isUser(p, v) }) {
			return nil, fmt.Errorf("the key %q of %s does not show which param is the log's user: say so, as in 'uid={user}'", s.Key.Text, s.Name)
		}
	}
	return a, nil
}

// builtPer returns those of the sources whose one key for a request is built for each user, or each item.
func builtPer(p *plan.Plan, per plan.Per, sources []*plan.Source) []*plan.Source {
	return slices.DeleteFunc(sources, func(s *plan.Source) bool {
		recipe := p.RecipeOf(s)
		return recipe == nil || recipe.Per != per || s.Each != nil || s.PerItem
	})
}

// soleVariable returns the name that is all of a key's one placeholder.
func soleVariable(s *plan.Source) (_ expression.Variable, ok bool) {
	placeholder := s.Key.Placeholders[0]
	if len(placeholder.Variables) != 1 || placeholder.Variables[0].Name != strings.TrimSpace(placeholder.Text) {
		return expression.Variable{}, false
	}
	return placeholder.Variables[0], true
}

func (a *asking) uses(mark string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.params)), func(text string) bool { return strings.Contains(text, mark) })
}

// personal reports whether requests differ between users.
func (a *asking) personal() bool { return a.uses(userMark) || a.uses(lastMark) || a.identities != nil }

func (a *asking) offer(param, mark string) {
	if _, given := a.params[param]; !given {
		a.params[param] = mark
	}
}

func (a *asking) isUser(p *plan.Plan, v expression.Variable) bool {
	return v.Address.Space == plan.ParamSpace && a.params[p.Params[v.Address.Index].Name] == userMark ||
		v.Address.Space == plan.SourceSpace && slices.Contains(a.identities, p.Sources[v.Address.Index])
}

func (a *asking) input(user, last string) runner.Input {
	in := runner.Input{Params: map[string]any{}, Assumed: map[*plan.Source]string{}}
	marks := strings.NewReplacer(userMark, user, lastMark, last)
	for name, text := range a.params {
		in.Params[name] = marks.Replace(text)
	}
	for _, s := range a.identities {
		in.Assumed[s] = user
	}
	return in
}

func (a *asking) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(a.params)) {
		words = append(words, name+"="+a.params[name])
	}
	for _, s := range a.identities {
		words = append(words, fmt.Sprintf("the source %s as %s", s.Name, userMark))
	}
	return strings.Join(words, ", ")
}
