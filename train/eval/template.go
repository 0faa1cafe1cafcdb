package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/value"
)

// In the value of a param, these placeholders stand for the user's id, and for the item that the user watched last.
const userPlaceholder, lastPlaceholder = "{user}", "{last}"

// requestTemplate makes the request for any user's page of one scene.
type requestTemplate struct {
	plan   *plan.Plan
	given  map[string]string // the params that the command was given
	params map[string]string // those and the inferred params; their values may have placeholders
	// identities are sources whose value is assumed to be the user's id, because they are the key parts of the user's lists.
	identities []*plan.Source
}

// newRequestTemplate completes the given params. A param that is the key part of a per-user source becomes {user}, and a
// param that is the key part of a per-item recall list becomes {last}. It adds nothing for a placeholder that the given
// params already use.
func newRequestTemplate(p *plan.Plan, scene *plan.Scene, given map[string]string) (*requestTemplate, error) {
	t := &requestTemplate{plan: p, given: given, params: map[string]string{}}
	maps.Copy(t.params, given)
	if !t.uses(lastPlaceholder) {
		for _, item := range itemsRecalledFor(p, scene) {
			if v, ok := soleVariable(item); ok && v.Address.Space == plan.ParamSpace {
				t.setDefault(p.Params[v.Address.Index].Name, lastPlaceholder)
			}
		}
	}
	if t.uses(userPlaceholder) {
		return t, nil
	}
	personal := builtPer(p, plan.PerUser, p.SourcesOf(scene))
	for _, s := range personal {
		switch v, ok := soleVariable(s.Key.Placeholders[0]); {
		case ok && v.Address.Space == plan.ParamSpace:
			t.setDefault(p.Params[v.Address.Index].Name, userPlaceholder)
		case ok && v.Address.Space == plan.SourceSpace && v.Type == value.TextType && !t.isUser(p, v):
			t.identities = append(t.identities, p.Sources[v.Address.Index])
		}
	}
	if slices.ContainsFunc(p.SourcesOf(scene), func(s *plan.Source) bool { return p.ActionsOn(s) != nil && len(s.Key.Placeholders) > 0 }) {
		t.identifyAsEventsDo()
	}
	for _, s := range personal {
		if !slices.ContainsFunc(s.Key.Placeholders[0].Variables, func(v expression.Variable) bool { return t.isUser(p, v) }) {
			return nil, fmt.Errorf("cannot tell from the key %q of %s which param identifies the user: pass it, as in 'uid={user}'", s.Key.Text, s.Name)
		}
	}
	return t, nil
}

// identifyAsEventsDo gives the user's id to whatever takes it in an event, so that pages read the keys that events write.
func (t *requestTemplate) identifyAsEventsDo() {
	identity := eventlog.IdentityIn(t.plan)
	for _, param := range identity.Params {
		t.setDefault(param.Name, userPlaceholder)
	}
	for _, s := range identity.Sources {
		if !slices.Contains(t.identities, s) {
			t.identities = append(t.identities, s)
		}
	}
}

// recallSources returns the sources that a scene's recall entries name, and the sources that those depend on.
func recallSources(p *plan.Plan, scene *plan.Scene) []*plan.Source {
	var named []*plan.Source
	for _, entry := range scene.Recall {
		named = append(named, entry.Needs...)
	}
	for _, row := range scene.SceneRows {
		if row.Params == nil { // Otherwise the row probably chooses its own item.
			named = append(named, recallSources(p, row.Scene)...)
		}
	}
	return p.WithDependencies(named)
}

// builtPer keeps the sources that are built for each user or for each item, and that a request reads with a single key.
func builtPer(p *plan.Plan, per plan.Per, sources []*plan.Source) []*plan.Source {
	return slices.DeleteFunc(sources, func(s *plan.Source) bool {
		recipe := p.RecipeOf(s)
		return recipe == nil || recipe.Per != per || s.Each != nil || s.PerItem
	})
}

// itemsRecalledFor returns the expressions that give the items whose lists or neighbours a scene recalls.
func itemsRecalledFor(p *plan.Plan, scene *plan.Scene) (items []*expression.Program) {
	for _, s := range builtPer(p, plan.PerItem, recallSources(p, scene)) {
		items = append(items, s.Key.Placeholders[0])
	}
	for _, s := range recallSources(p, scene) {
		if s.Search() != nil && s.Input().Type == value.ListType {
			items = append(items, s.Input().Program)
		}
	}
	return items
}

// soleVariable returns the variable that is the whole of an expression, as params.uid is in "history_{params.uid}".
func soleVariable(placeholder *expression.Program) (_ expression.Variable, ok bool) {
	if len(placeholder.Variables) != 1 || placeholder.Variables[0].Name != strings.TrimSpace(placeholder.Text) {
		return expression.Variable{}, false
	}
	return placeholder.Variables[0], true
}

func (t *requestTemplate) uses(placeholder string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.params)), func(text string) bool { return strings.Contains(text, placeholder) })
}

// personal reports whether requests differ between users.
func (t *requestTemplate) personal() bool {
	return t.uses(userPlaceholder) || t.uses(lastPlaceholder) || t.identities != nil
}

func (t *requestTemplate) setDefault(param, placeholder string) {
	if _, given := t.params[param]; !given {
		t.params[param] = placeholder
	}
}

// isUser reports whether the template sets a variable to the user's id.
func (t *requestTemplate) isUser(p *plan.Plan, v expression.Variable) bool {
	return v.Address.Space == plan.ParamSpace && t.params[p.Params[v.Address.Index].Name] == userPlaceholder ||
		v.Address.Space == plan.SourceSpace && slices.Contains(t.identities, p.Sources[v.Address.Index])
}

// inputFor returns the request for a visit to a scene, and the id of the visit's user. See input for possible.
func (t *requestTemplate) inputFor(s *Split, scene *plan.Scene, v visit, now time.Time) (in runner.Input, user string, possible bool) {
	user, last := s.userID(v.user), ""
	if len(v.seen) > 0 {
		last = s.watches.Items[v.seen[len(v.seen)-1]]
	}
	logged := cmp.Or(v.logged, &loggedPage{user: user})
	in, possible = t.input(logged.user, last, logged.params)
	in.Candidates = logged.shuffled
	in.Scene = scene
	in.Limit = s.Top
	in.Seed = xxhash.Sum64String(logged.user) + uint64(v.at)
	in.Now = now
	in.IgnoreTimeouts = true
	return in, logged.user, possible
}

// input returns the request for a user whose last item is last. Either can be empty. The params of a logged page replace
// the inferred ones. No request is possible if a required param is left empty, as a player's video is for a new user.
func (t *requestTemplate) input(user, last string, logged map[string]any) (in runner.Input, possible bool) {
	in = runner.Input{Params: map[string]any{}, Assumed: map[*plan.Source]string{}}
	placeholders := strings.NewReplacer(userPlaceholder, user, lastPlaceholder, last)
	for _, param := range t.plan.Params {
		text, isSet := t.params[param.Name]
		_, isGiven := t.given[param.Name]
		v, isLogged := logged[param.Name]
		switch {
		case isLogged && !isGiven && text != userPlaceholder:
			in.Params[param.Name] = v
		case last == "" && strings.Contains(text, lastPlaceholder), user == "" && strings.Contains(text, userPlaceholder):
			if param.Required {
				return in, false
			}
		case isSet:
			in.Params[param.Name] = placeholders.Replace(text)
		}
	}
	for _, s := range t.identities {
		if user != "" {
			in.Assumed[s] = user
		}
	}
	return in, true
}

func (t *requestTemplate) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(t.params)) {
		words = append(words, name+"="+t.params[name])
	}
	for _, s := range t.identities {
		words = append(words, fmt.Sprintf("the source %s as %s", s.Name, userPlaceholder))
	}
	return strings.Join(words, ", ")
}
