package expression

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/expr-lang/expr/vm"

	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/value"
)

// ErrOutOfTime is the error of an expression that the deadline stopped.
var ErrOutOfTime error = tracing.Timeout("the request ran out of time")

var errNil = errors.New("a value is nil; give it a default with ??")

// Env supplies the values of variables. For a variable that has no value, it supplies the default.
type Env interface {
	// Scalar returns a variable that is the same for every row.
	Scalar(v *Variable) value.Value
	// Column returns a PerRow variable at the given rows.
	Column(v *Variable, rows []int32) value.Column
	// Unknown returns, by row, whether a variable falls short of need. It returns nil if no row does. For a variable
	// that is not PerRow, rows is OneRow.
	Unknown(v *Variable, rows []int32, need Need) []bool
}

// scorer is an Env that may already know the hashes of a column of ids, or their scores.
type scorer interface {
	// ScoresIn returns, by row, the scores that some ids have in a list. The result must not be changed.
	ScoresIn(list *value.List, ids []string, rows []int32) []float64
}

// knownReader is an Env that can sometimes read a PerRow variable more quickly than Unknown and Column together.
type knownReader interface {
	// KnownColumn returns what Column would, if it finds that no row is unknown.
	KnownColumn(v *Variable, rows []int32) (_ value.Column, ok bool)
}

// Need says how complete an expression's variables must be. A row whose variables fall short is Undecided.
type Need uint8

// The levels of Need.
const (
	NeedNothing Need = iota // defaults and zeros are good enough, as for a score
	NeedReads               // no source may have failed, as for a key
	NeedValues              // no source may have failed, and no value may be missing, as for a filter
	NeedScalars             // no number, flag or time field may be blank, as for `never`
)

// Fault says why a row has no result.
type Fault = byte

// A row keeps its first fault, unless `and` or `or` decides the row regardless.
const (
	OK        Fault = iota // the row has a result
	Undecided              // a variable fell short of the Need
	Erred                  // the evaluation failed; see Faults.Err
)

// Result is the value of an expression at some rows.
type Result struct {
	value.Column
	Faults
}

// Faults records which rows have no result, and why.
type Faults struct {
	ByRow []Fault // nil if every row is OK
	Err   error   // the error of the first row that Erred, or ErrOutOfTime if any row ran out of time
}

// Fault returns the fault of a row.
func (f *Faults) Fault(row int32) Fault {
	if f.ByRow == nil {
		return OK
	}
	return f.ByRow[row]
}

// Machine runs the programs of one request, one at a time.
type Machine struct {
	Arena    *value.Arena
	Seed     uint64
	Now      time.Time
	Deadline time.Time

	evaluation
	vm      vm.VM
	scratch []byte
	source  rand.PCG
}

// evaluation is the state of one call of Eval.
type evaluation struct {
	env       Env
	variables []Variable
	need      Need
	size      int // rows are numbered below this
	faults    Faults
	vmRun     vmRun
}

// OneRow is the list of rows for an expression that is evaluated once per request.
var OneRow = []int32{0}

// Eval evaluates p at the given rows, which are numbered below size.
func (m *Machine) Eval(p *Program, env Env, size int, rows []int32, need Need) Result {
	m.evaluation = evaluation{env: env, variables: p.Variables, need: need, size: size}
	column := p.root(m, rows)
	return Result{column, m.faults}
}

// EvalOnce evaluates a program that is the same for every row. The faults are those of row 0.
func (m *Machine) EvalOnce(p *Program, env Env, need Need) (value.Value, Faults) {
	if p.lone != nil && (need == NeedNothing || env.Unknown(p.lone, OneRow, need) == nil) { // Most name a source, and need no column.
		return env.Scalar(p.lone), Faults{}
	}
	result := m.Eval(p, env, 1, OneRow, need)
	return result.At(0), result.Faults
}

// fault marks a row as having no result. Later operations still compute the row, on harmless values, because that is
// cheaper than testing every row for a fault.
func (m *Machine) fault(row int32, fault Fault, err error) {
	f := &m.faults
	if f.ByRow == nil {
		f.ByRow = m.Arena.Bytes(m.size)
		clear(f.ByRow)
	}
	if f.ByRow[row] != OK {
		return
	}
	f.ByRow[row] = fault
	if fault == Erred && (f.Err == nil || errors.Is(err, ErrOutOfTime)) {
		f.Err = err
	}
}

// runIsolated runs an operand, and returns its faults instead of recording them.
func (m *Machine) runIsolated(operand op, rows []int32) Result {
	earlier := m.faults
	m.faults = Faults{}
	column := operand(m, rows)
	result := Result{column, m.faults}
	m.faults = earlier
	return result
}

// unknown calls Env.Unknown with the need of this evaluation.
func (m *Machine) unknown(v *Variable, rows []int32) []bool {
	if m.need == NeedNothing {
		return nil
	}
	return m.env.Unknown(v, rows, m.need)
}

// refuseNil records an error at each of the rows where c is nil.
func (m *Machine) refuseNil(c value.Column, rows []int32) {
	if c.Nils == nil {
		return
	}
	for _, r := range rows {
		if c.Nils[r] {
			m.fault(r, Erred, errNil)
		}
	}
}

// scoresIn returns, by row, the scores that some ids have in a list.
func (m *Machine) scoresIn(list *value.List, ids []string, rows []int32) []float64 {
	if known, ok := m.env.(scorer); ok {
		return known.ScoresIn(list, ids, rows)
	}
	return list.Scores(m.Arena, m.Arena.KeysOf(ids, rows), rows)
}

func (m *Machine) column(t value.Type) value.Column { return m.Arena.NewColumn(t, m.size) }

func (m *Machine) outOfTime() bool { return time.Until(m.Deadline) <= 0 }
