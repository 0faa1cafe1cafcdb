package expression

import (
	"errors"
	"time"

	"github.com/expr-lang/expr/vm"

	"github.com/recod/recod/internal/value"
)

// ErrOutOfTime is the error of an expression that the deadline stopped.
var ErrOutOfTime = errors.New("the request ran out of time")

var errNil = errors.New("a value is nil; give it a default with ??")

// Env supplies the values of variables. A variable whose read failed still gives its default.
type Env interface {
	// Scalar returns a variable that is the same for every row.
	Scalar(v *Variable) (val value.Value, failed bool)
	// Column returns a PerRow variable at the given rows. failed is by row, or nil if none did.
	Column(v *Variable, rows []int32) (c value.Column, failed []bool)
}

// OnFailedRead says what an expression makes of a source that could not be read.
type OnFailedRead bool

// The two choices.
const (
	Undecided   OnFailedRead = false // the row has the fault FailedRead
	UseDefaults OnFailedRead = true
)

// Fault says why a row has no result.
type Fault = byte

// The faults. A row keeps the first that it meets.
const (
	OK Fault = iota
	FailedRead
	Erred
)

// Result is the value of an expression at some rows.
type Result struct {
	value.Column
	Faults []Fault // by row; nil if every row is OK
	Err    error   // why a row Erred; ErrOutOfTime wins over other causes
}

// Fault returns the fault of a row.
func (r *Result) Fault(row int32) Fault {
	if r.Faults == nil {
		return OK
	}
	return r.Faults[row]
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
	onFailed  OnFailedRead
	size      int // rows are numbered below this
	faults    []Fault
	err       error
	vmRun     vmRun
}

// OneRow is the selection for what is evaluated once per request.
var OneRow = []int32{0}

// Eval evaluates p at the given rows, which are numbered below size.
func (m *Machine) Eval(p *Program, env Env, size int, rows []int32, onFailed OnFailedRead) Result {
	m.evaluation = evaluation{env: env, variables: p.Variables, onFailed: onFailed, size: size}
	column := p.root(m, rows)
	return Result{Column: column, Faults: m.faults, Err: m.err}
}

// fault marks a row as having no result. Operations go on computing it, on harmless values, since
// that is cheaper than asking at every row.
func (m *Machine) fault(row int32, fault Fault, err error) {
	if m.faults == nil {
		m.faults = m.Arena.Bytes(m.size)
		clear(m.faults)
	}
	if m.faults[row] != OK {
		return
	}
	m.faults[row] = fault
	if m.err == nil || errors.Is(err, ErrOutOfTime) {
		m.err = err
	}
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
