package expression

import (
	"errors"
	"time"

	"github.com/expr-lang/expr/vm"

	"github.com/recod/recod/value"
)

// ErrOutOfTime is the error of an expression that the deadline stopped.
var ErrOutOfTime = errors.New("the request ran out of time")

var errNil = errors.New("a value is nil; give it a default with ??")

// Env supplies the values of variables. A variable that has no value still gives its default.
type Env interface {
	// Scalar returns a variable that is the same for every row.
	Scalar(v *Variable) value.Value
	// Column returns a PerRow variable at the given rows.
	Column(v *Variable, rows []int32) value.Column
	// Unknown marks the rows at which a variable lacks what is needed, or returns nil if there are none.
	// For a variable that is not PerRow, rows is OneRow.
	Unknown(v *Variable, rows []int32, need Need) []bool
}

// Need says what an expression needs of its variables. A row that lacks it is Undecided.
type Need uint8

// The needs.
const (
	NeedNothing Need = iota // defaults and zeros will do, as in a score
	NeedReads               // no source may have failed, as in a key
	NeedValues              // nor may a value be missing, as in a filter
	NeedScalars             // no number, flag or time may be missing, though a list or text may, as in never
)

// Fault says why a row has no result.
type Fault = byte

// The faults. A row keeps the first that it meets, unless `and` or `or` decides it all the same.
const (
	OK Fault = iota
	Undecided
	Erred
)

// Result is the value of an expression at some rows.
type Result struct {
	value.Column
	Faults
}

// Faults are the rows that have no result.
type Faults struct {
	ByRow []Fault // nil if every row is OK
	Err   error   // why a row Erred; ErrOutOfTime wins over other causes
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

// OneRow is the selection for what is evaluated once per request.
var OneRow = []int32{0}

// Eval evaluates p at the given rows, which are numbered below size.
func (m *Machine) Eval(p *Program, env Env, size int, rows []int32, need Need) Result {
	m.evaluation = evaluation{env: env, variables: p.Variables, need: need, size: size}
	column := p.root(m, rows)
	return Result{column, m.faults}
}

// fault marks a row as having no result. Operations go on computing it, on harmless values, since
// that is cheaper than asking at every row.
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

// runApart runs an operand, and returns its faults in place of recording them.
func (m *Machine) runApart(operand op, rows []int32) Result {
	earlier := m.faults
	m.faults = Faults{}
	column := operand(m, rows)
	result := Result{column, m.faults}
	m.faults = earlier
	return result
}

// unknown is Env.Unknown for the need of this evaluation.
func (m *Machine) unknown(v *Variable, rows []int32) []bool {
	if m.need == NeedNothing {
		return nil
	}
	return m.env.Unknown(v, rows, m.need)
}

// refuseNil faults the rows at which c is nil.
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

func (m *Machine) column(t value.Type) value.Column { return m.Arena.NewColumn(t, m.size) }

func (m *Machine) outOfTime() bool { return time.Until(m.Deadline) <= 0 }
