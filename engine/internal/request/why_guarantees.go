package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// neverClauses names each `never` list that holds an id, as in "by never at PLACE, since it is in history". It returns "" if
// no list does.
func (r *Request) neverClauses(id string) string {
	var clauses []string
	for i, list := range r.never {
		if holds(list, id) {
			clauses = append(clauses, fmt.Sprintf("by never at %s, since it is in %s", r.scene.Never[i].Place, r.scene.Never[i].Text))
		}
	}
	return strings.Join(clauses, ", and ")
}

func holds(list *value.List, id string) bool {
	return slices.ContainsFunc(list.Entries(), func(e value.Entry) bool { return e.ID == id })
}

// unreadNever returns a clause for each source of `never` that failed, and so may hold the item.
func (t *tracer) unreadNever() (clauses []string) {
	for _, s := range t.scene.NeverGate.Needs {
		if t.task(s, nil).err != nil {
			clauses = append(clauses, "whether never would remove it is unknown, as "+s.Name+" could not be read")
		}
	}
	return clauses
}

// onlyClause names the first condition of `only` that would remove the item if it were recalled, with the values that the
// condition sees. It returns "" if no condition is known to.
func (t *tracer) onlyClause() (clause string) {
	t.withStorage(t.storage, func() {
		p := t.askedPassOf(t.item)
		for _, condition := range t.scene.Only {
			if needsRecall(t.plan, condition.Program) {
				continue
			}
			t.pollAll(condition.Sources, p)
			if slices.ContainsFunc(condition.Sources, func(s *plan.Source) bool { return t.task(s, p).err != nil }) {
				continue
			}
			result := t.machine.Eval(condition.Program, &p.view, 1, expression.OneRow, expression.NeedValues)
			isUndecided := result.Fault(0) != expression.OK
			if isUndecided || result.At(0).Num == 0 {
				values := t.describeValues(ruleState{pass: p, rule: []*plan.Expr{condition}}, 0, isUndecided)
				clause = fmt.Sprintf("by only (%s) at %s%s", condition.Text, condition.Place, values)
				return
			}
		}
	})
	return clause
}

// needsRecall reports whether some programs read, directly or through sources, anything of an item but its id. Only a
// candidate has those values.
func needsRecall(p *plan.Plan, programs ...*expression.Program) bool {
	all := slices.Clone(programs)
	for _, s := range p.WithDependencies(p.SourcesIn(programs...)) {
		all = append(all, s.Programs()...)
	}
	return slices.ContainsFunc(all, func(program *expression.Program) bool {
		return slices.ContainsFunc(program.Variables, func(x expression.Variable) bool { return x.Address.Space > plan.ItemID })
	})
}
