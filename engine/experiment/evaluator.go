package experiment

import (
	"time"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// evaluator evaluates expressions on the params of one line at a time. It implements expression.Env.
type evaluator struct {
	plan    *plan.Plan
	line    *journal.Line
	arena   value.Arena
	machine expression.Machine
	// cells has the computed sources that compute has evaluated for the line, by index.
	cells []*value.Cell
}

func newEvaluator(p *plan.Plan) *evaluator {
	e := &evaluator{plan: p, cells: make([]*value.Cell, len(p.Sources))}
	e.machine.Arena = &e.arena
	e.machine.Deadline = time.Now().Add(plan.Forever)
	return e
}

func (e *evaluator) moveTo(line *journal.Line) {
	e.line = line
	e.machine.Now = line.Time
	e.arena.Reset()
}

// eval returns an expression's value and its type. ok is false if the expression fails.
func (e *evaluator) eval(x *plan.Expr) (_ value.Value, _ value.Type, ok bool) {
	result := e.machine.Eval(x.Program, e, 1, expression.OneRow, expression.NeedNothing)
	return result.At(0), result.Type, result.Fault(0) == expression.OK
}

// holds reports whether a condition is true. A nil condition is true, and one that fails is false.
func (e *evaluator) holds(condition *plan.Expr) bool {
	if condition == nil {
		return true
	}
	v, _, ok := e.eval(condition)
	return ok && v.Num != 0
}

// user returns the line's user in an experiment that reads no store. sources are the experiment's source and those that it
// depends on, in the plan's order.
func (e *evaluator) user(sources []*plan.Source) (user plan.UserHash) {
	for _, s := range sources {
		e.cells[s.Index] = s.Schema.Absent
		if !e.holds(s.When) {
			continue
		}
		v, t, ok := e.eval(s.Input())
		if !ok {
			return 0
		}
		if s.Experiment != nil {
			user = s.Experiment.UserOf(v, t)
			v = value.Value{Text: s.Experiment.Arms[s.Experiment.ArmOf(user)]}
		} else {
			v = s.Computation.Compute(&e.arena, v, t)
		}
		if !v.Nil {
			e.cells[s.Index] = e.arena.NewCell(v)
		}
	}
	return user
}

// Scalar implements expression.Env.
func (e *evaluator) Scalar(x *expression.Variable) value.Value {
	switch x.Address.Space {
	case plan.SourceSpace:
		return e.cells[x.Address.Index].Value()
	case plan.FoundSpace:
		return value.OfFlag(e.cells[x.Address.Index].State == value.Found)
	case plan.FailedSpace:
		return value.OfFlag(false)
	}
	param := e.plan.Params[x.Address.Index]
	v, ok, _ := param.Parse(&e.arena, e.line.Params[param.Name]) // A param that had another type then counts as not given.
	if !ok {
		return param.Default
	}
	return v
}

// Column implements expression.Env. No expression here is evaluated for each item.
func (*evaluator) Column(*expression.Variable, []int32) value.Column { return value.Column{} }

// Unknown implements expression.Env.
func (*evaluator) Unknown(*expression.Variable, []int32, expression.Need) []bool { return nil }
