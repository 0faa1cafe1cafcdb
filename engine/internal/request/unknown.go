package request

import (
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// A value is unknown if its read failed, if a record lacks it, or if it was worked out from another
// unknown value. Scores see its default. A condition that needs it is undecided.

// Unknown implements expression.Env.
func (v *view) Unknown(x *expression.Variable, rows []int32, need expression.Need) []bool {
	r := v.request
	switch x.Address.Space {
	case plan.ItemNamed:
		return v.pass.unknownNames[x.Address.Index]
	case plan.SourceSpace, plan.FieldSpace, plan.FoundSpace:
	default:
		return nil
	}
	t := r.task(r.plan.Sources[x.Address.Index], v.pass)
	switch {
	case need == expression.NeedReads:
		return t.failed
	case need == expression.NeedScalars:
		return t.blankRows(x.Address)
	case x.Address.Space == plan.FoundSpace:
		return nil
	}
	return r.unknownRows(t, x.Address, rows)
}

// KnownColumn lets an expression read a number field and check that it is known in one pass over the records.
func (v *view) KnownColumn(x *expression.Variable, rows []int32) (_ value.Column, ok bool) {
	if x.Address.Space != plan.FieldSpace || x.Type != value.NumberType {
		return value.Column{}, false
	}
	r := v.request
	t := r.task(r.plan.Sources[x.Address.Index], v.pass)
	if t.failed != nil || t.guessed != nil {
		return value.Column{}, false
	}
	column := r.arena.NewColumn(x.Type, t.size)
	return column, value.KnownNums(column.Nums, t.cells, x.Address.Field, rows) // An absent record's number is blank, unless it has a default.
}

// unknownRows marks the rows at which a source's value or field is unknown. It returns nil if there is no such row.
func (r *Request) unknownRows(t *task, at expression.Address, rows []int32) (unknown []bool) {
	canLack := at.Space == plan.FieldSpace && !t.source.Schema.Fields[at.Field].HasDefault
	if !canLack && t.failed == nil && t.guessed == nil {
		return nil
	}
	for _, row := range rows {
		if !isUnknownIn(t.cells[row], at.Field, canLack) && !t.isGuessed(row) {
			continue
		}
		if unknown == nil {
			unknown = r.arena.Flags(t.size)
		}
		unknown[row] = true
	}
	return unknown
}

// isUnknownIn reports whether a cell has failed, or lacks a field. canLack is false if the field has a default, or the cell has no fields.
func isUnknownIn(cell *value.Cell, field int, canLack bool) bool {
	return cell.State == value.Failed || canLack && (cell.State == value.Absent || cell.IsBlank(field))
}

// blankRows marks the only row of a source if the number, flag or time field at the address is blank. It does not mark a
// failed read, which the source's on_error handles.
func (t *task) blankRows(at expression.Address) []bool {
	if cell := t.cells[0]; at.Space == plan.FieldSpace && cell.State != value.Failed && cell.IsBlank(at.Field) {
		return []bool{true}
	}
	return nil
}

// checkNeverInput ends the request if s feeds `never`, and its expression e needs a blank number, flag or time. If the
// zero value were used instead, a child who has no profile would be taken for an adult.
func (r *Request) checkNeverInput(s *plan.Source, e *plan.Expr) {
	if r.scene == nil || !r.scene.SourceUses[s.Index].FeedsNever {
		return
	}
	if _, err := r.evalOnce(e, expression.NeedScalars); errors.Is(err, errNeedsFailed) {
		r.abort(&Failure{s.Name, errBlankInNever(e)})
	}
}

func errBlankInNever(e *plan.Expr) error {
	return fmt.Errorf("%s needs a field that is blank, or whose record is absent: give the field a default", e.Text)
}

func (t *task) isGuessed(row int32) bool { return t.guessed != nil && t.guessed[row] }

// markGuessedRows marks the rows at which one of a source's expressions uses the default of a missing value.
func (r *Request) markGuessedRows(t *task, p *expression.Program, rows []int32) {
	if r.scene == nil || !r.scene.SourceUses[t.source.Index].MayBeUnknown {
		return
	}
	size := t.size
	sourceRows := 1 // the rows of an `each` are merged into one
	if !p.PerRow {
		size = 1
		rows = expression.OneRow
	}
	if t.view.pass != nil {
		sourceRows = t.view.pass.Size()
	}
	result := r.machine.Eval(p, &t.view, size, rows, expression.NeedValues)
	for _, row := range rows {
		if result.Fault(row) == expression.OK {
			continue
		}
		if t.guessed == nil {
			t.guessed = r.arena.Flags(sourceRows)
		}
		if p.PerRow && t.source.PerItem {
			t.guessed[row] = true
			continue
		}
		setAll(t.guessed)
		return
	}
}

// unknownOutputs marks the rows at which a stage's outputs will depend on an unknown value. It returns nil if there are none, or
// if no condition reads the outputs. It must run before the stage, which may change its own inputs.
func (r *Request) unknownOutputs(p *pass, stage *plan.Stage) (unknown []bool) {
	if !stage.FeedsCondition {
		return nil
	}
	for _, input := range stage.Inputs {
		if input.Undecided == plan.UseDefaults && !p.readsUnknown(input.Program) { // The stage itself drops a row that has an error.
			continue
		}
		if unknown == nil {
			unknown = r.arena.Flags(p.Size())
		}
		need := expression.NeedValues
		if input.Undecided == plan.AsMissing { // A model has learnt what a missing value means, but not what a failed read hides.
			need = expression.NeedReads
		}
		result := r.machine.Eval(input.Program, &p.view, p.Size(), p.Rows(), need)
		for _, row := range p.Rows() {
			unknown[row] = unknown[row] || result.Fault(row) != expression.OK
		}
	}
	return unknown
}

// readsUnknown reports whether any variable of an expression may be unknown at one of the pass's rows.
func (p *pass) readsUnknown(e *expression.Program) bool {
	for i := range e.Variables {
		x := &e.Variables[i]
		rows := expression.OneRow
		if x.PerRow {
			rows = p.Rows()
		}
		if p.view.Unknown(x, rows, expression.NeedValues) != nil {
			return true
		}
	}
	return false
}

// markUnknownOutputs records the rows at which the values that a stage sets are unknown. Every row is unknown if the stage
// failed, or if its `when` is undecided.
func (r *Request) markUnknownOutputs(p *pass, stage *plan.Stage, unknown []bool, failure error) {
	if !stage.FeedsCondition {
		return
	}
	gate := r.gates[stage.Index]
	isUndecided := func(when *plan.Expr) bool {
		_, err := r.evalOnce(when, expression.NeedValues)
		return err != nil
	}
	if failure != nil || slices.ContainsFunc(stage.When[:gate.passed], isUndecided) {
		unknown = r.arena.Flags(p.Size())
		setAll(unknown)
	} else if gate.closed {
		return
	}
	for _, slot := range stage.Defines {
		p.unknownNames[slot] = unknown
	}
}

func setAll(flags []bool) {
	for i := range flags {
		flags[i] = true
	}
}
