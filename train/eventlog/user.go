package eventlog

import (
	"slices"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// usualUserParams are the usual names of a param that identifies a user, in lower case and without underscores.
var usualUserParams = []string{"user", "uid", "userid"}

// Identity is what the users of a log stand for in the rules.
type Identity struct {
	// Params are the params that take the user's id.
	Params []*plan.Param
	// Sources are the sources whose value is the user's id, as `account` is in the key "his_{account}".
	Sources []*plan.Source
	// Key is a source that is built for each user, and whose key part is not just a param. It is usually nil.
	Key *plan.Source
}

// IdentityIn returns what identifies a user in the rules. That is whatever fills the key of a list that is built for each
// user. Failing that, it is a param named like a user's id, or else what fills the key of a list that an event prepends to.
func IdentityIn(p *plan.Plan) (id Identity) {
	for _, s := range p.Sources {
		if recipe := p.RecipeOf(s); recipe != nil && recipe.Per == plan.PerUser {
			id.addKeyPart(p, s)
			if id.Key == nil && s.Each == nil && !s.PerItem {
				id.Key = s
			}
		}
	}
	if id.Params != nil {
		id.Key = nil
	}
	if id.Found() {
		return id
	}
	for _, param := range p.Params {
		if slices.Contains(usualUserParams, strings.ToLower(strings.ReplaceAll(param.Name, "_", ""))) {
			id.Params = []*plan.Param{param}
			return id
		}
	}
	for _, e := range p.Events {
		for _, action := range e.Actions {
			if !id.Found() && action.Inserts() {
				id.addKeyPart(p, action.Source)
			}
		}
	}
	return id
}

// Found reports whether anything in the rules takes the id of a user.
func (id *Identity) Found() bool { return id.Params != nil || id.Sources != nil }

// FillsKeyOf reports whether a source has one key for each user.
func (id *Identity) FillsKeyOf(p *plan.Plan, s *plan.Source) bool {
	if !s.Stored() || len(s.Key.Placeholders) != 1 {
		return false
	}
	var own Identity
	own.addKeyPart(p, s)
	return own.Params != nil && slices.Contains(id.Params, own.Params[0]) ||
		own.Sources != nil && slices.Contains(id.Sources, own.Sources[0]) ||
		id.Key != nil && len(id.Key.Key.Placeholders) == 1 && id.Key.Key.Placeholders[0].Text == s.Key.Placeholders[0].Text
}

// addKeyPart adds the param or the text source that is the whole of a source's only placeholder.
func (id *Identity) addKeyPart(p *plan.Plan, s *plan.Source) {
	v, ok := soleVariable(s.Key)
	switch {
	case !ok || s.Each != nil || s.PerItem:
	case v.Address.Space == plan.ParamSpace && !slices.Contains(id.Params, p.Params[v.Address.Index]):
		id.Params = append(id.Params, p.Params[v.Address.Index])
	case v.Address.Space == plan.SourceSpace && v.Type == value.TextType && !slices.Contains(id.Sources, p.Sources[v.Address.Index]):
		id.Sources = append(id.Sources, p.Sources[v.Address.Index])
	}
}

func soleVariable(key *expression.Template) (_ expression.Variable, ok bool) {
	if len(key.Placeholders) != 1 {
		return expression.Variable{}, false
	}
	placeholder := key.Placeholders[0]
	if len(placeholder.Variables) != 1 || placeholder.Variables[0].Name != strings.TrimSpace(placeholder.Text) {
		return expression.Variable{}, false
	}
	return placeholder.Variables[0], true
}
