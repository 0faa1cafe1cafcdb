package erase

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// user is one value of a param that identifies a user.
type user struct {
	param *plan.Param
	id    string // as a key spells it
}

// with returns the params of a request by the user that also has the others.
func (u user) with(others map[string]any) map[string]any {
	params := map[string]any{u.param.Name: u.id}
	maps.Copy(params, others)
	return params
}

func idsByParam(users []user) map[string][]string {
	ids := map[string][]string{}
	for _, u := range users {
		ids[u.param.Name] = append(ids[u.param.Name], u.id)
	}
	return ids
}

// usersIn checks an erasure's params. It returns the users that they identify, and the params that identify nobody.
func usersIn(p *plan.Plan, params map[string]any) (users []user, others map[string]any, _ error) {
	others = map[string]any{}
	personal := p.PersonalParams()
	for _, name := range slices.Sorted(maps.Keys(params)) {
		param, err := p.Param(name)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(personal, param) {
			if _, err := parse(param, params[name]); err != nil {
				return nil, nil, err
			}
			others[name] = params[name]
			continue
		}
		ids, isList := params[name].([]any)
		if !isList {
			ids = []any{params[name]}
		}
		if len(users)+len(ids) > limit.ErasedUsers {
			return nil, nil, fmt.Errorf("there are more than the limit of %d ids", limit.ErasedUsers)
		}
		for _, given := range ids {
			u, err := newUser(param, given)
			if err != nil {
				return nil, nil, err
			}
			users = append(users, u)
		}
	}
	if users == nil {
		return nil, nil, noUserError(personal, others)
	}
	return users, others, nil
}

func parse(param *plan.Param, given any) (value.Value, error) {
	v, ok, err := param.Parse(value.Heap, given)
	if err == nil && !ok {
		err = errors.New("it is empty")
	}
	if err != nil {
		return v, fmt.Errorf("param %s: %w", param.Name, err)
	}
	return v, nil
}

func newUser(param *plan.Param, given any) (user, error) {
	v, err := parse(param, given)
	if err != nil {
		return user{}, err
	}
	id, _ := expression.AppendLabel(nil, v, param.Type)
	if standard, _ := expression.AppendLabel(nil, param.Default, param.Type); string(id) == string(standard) {
		return user{}, fmt.Errorf("%.100q is the default of %s, which every request without that param shares", id, param.Name)
	}
	return user{param, string(id)}, nil
}

func noUserError(personal []*plan.Param, others map[string]any) error {
	problem := "no id was given"
	if len(others) > 0 {
		problem = strings.Join(slices.Sorted(maps.Keys(others)), " or ") + " is not known to identify one user, so its keys may be shared"
	}
	var names []string
	for _, param := range personal {
		names = append(names, param.Name)
	}
	if names == nil {
		return fmt.Errorf("%s: in the rules, give personal: true to the param that identifies a user", problem)
	}
	return fmt.Errorf("%s: give %s, or mark another param as personal: true in the rules", problem, strings.Join(names, " or "))
}
