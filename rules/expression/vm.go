package expression

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr/ast"
	exprcompiler "github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// vmRun is the state that intrinsics share while the VM runs a subtree.
type vmRun struct {
	row     int32
	columns []value.Column           // the values of the PerRow variables, by variable number
	unknown [][]bool                 // the result of Env.Unknown for each PerRow variable
	draws   map[callSite]uint64      // the calls of random so far at this row, so that a predicate draws a new number each time
	ids     map[*value.List][]string // the cached arrays of long lists, which a predicate may read often
	charged map[any]bool             // the addresses of the long results that have already been charged for

	// undecided is set once the current operand has read an unknown value. The run continues with the default, because
	// an enclosing `and` or `or` may still decide the row.
	undecided      bool
	savedUndecided []bool // a stack: undecided, for the operands that enclose or precede the current operand
}

// onVM compiles a subtree for expr's VM, to give a column of type t.
func (c *compiler) onVM(n ast.Node, t value.Type) node {
	config := conf.CreateNew()
	config.Functions = intrinsics
	program, err := exprcompiler.Compile(&parser.Tree{Node: n}, config)
	if err != nil {
		c.err = err
	}
	perRow := c.rowVariables(n)
	return node{typ: t, whole: c.types[n] == wholeType, perRow: len(perRow) > 0, run: func(m *Machine, rows []int32) value.Column {
		m.vm.MemoryBudget = limit.ExpressionValue
		m.vmRun = vmRun{}
		if len(perRow) > 0 {
			m.vmRun.columns = make([]value.Column, len(m.variables))
			m.vmRun.unknown = make([][]bool, len(m.variables))
		}
		for _, i := range perRow {
			m.vmRun.columns[i] = m.env.Column(&m.variables[i], rows)
			m.vmRun.unknown[i] = m.unknown(&m.variables[i], rows)
		}
		out := m.column(t)
		for _, r := range rows {
			v := m.runRow(program, r, t)
			m.charge(v)
			out.Set(m.Arena, r, v)
		}
		return out
	}}
}

// rowVariables returns the numbers of the PerRow variables that a subtree reads.
func (c *compiler) rowVariables(n ast.Node) (numbers []int) {
	seen := map[int]bool{-1: true}
	ast.Walk(&n, visitor(func(slot *ast.Node) {
		i := -1
		switch name, args := intrinsic(*slot); name {
		case callVariable:
			i = constant[int](args[0])
		case "random", "beta":
			i = constant[callSite](args[0]).rowID
		}
		if !seen[i] && c.variables[i].PerRow {
			seen[i] = true
			numbers = append(numbers, i)
		}
	}))
	return numbers
}

// runRow runs a program on the VM for one row. If the row has no result, runRow records the fault and returns the zero
// of t.
func (m *Machine) runRow(program *vm.Program, row int32, t value.Type) value.Value {
	if m.outOfTime() {
		m.fault(row, Erred, ErrOutOfTime)
		return value.Zero(t)
	}
	run := &m.vmRun
	run.row = row
	run.undecided = false
	run.savedUndecided = run.savedUndecided[:0]
	clear(run.draws)
	result, err := m.vm.Run(program, m)
	// Undecided takes precedence over an error, which the default of an unknown value may have caused.
	if run.undecided || slices.Contains(run.savedUndecided, true) {
		m.fault(row, Undecided, nil)
		return value.Zero(t)
	}
	if err == nil {
		var v value.Value
		v, err = fromVM(result, t)
		if err == nil {
			return v
		}
	}
	switch located, ok := errors.AsType[*file.Error](err); {
	case errors.Is(err, ErrOutOfTime):
		m.fault(row, Erred, ErrOutOfTime)
	case ok:
		m.fault(row, Erred, errors.New(goNames.Replace(located.Message)))
	default:
		m.fault(row, Erred, err)
	}
	return value.Zero(t)
}

// read returns a variable at the row that the VM is running.
func (m *Machine) read(number int) (_ value.Value, unknown bool) {
	if v := &m.variables[number]; !v.PerRow {
		return m.env.Scalar(v), m.unknown(v, OneRow) != nil
	}
	run := &m.vmRun
	return run.columns[number].At(run.row), run.unknown[number] != nil && run.unknown[number][run.row]
}

// fromVM converts a result of the VM to a value of type t.
func fromVM(result any, t value.Type) (value.Value, error) {
	if result == nil {
		v := value.Zero(t)
		v.Nil = true
		return v, nil
	}
	switch t {
	case value.AnyType, value.ListType:
		return value.Value{Ref: result}, nil
	case value.VectorType:
		return vectorOf(result)
	}
	v, got := Classify(result)
	if got != t {
		return v, fmt.Errorf("got %s where a %s is needed", goNames.Replace(fmt.Sprintf("%T", result)), t)
	}
	return v, nil
}

func vectorOf(result any) (value.Value, error) {
	array := reflect.ValueOf(result)
	if array.Kind() != reflect.Slice {
		return value.Value{}, fmt.Errorf("got %s where a vector is needed", goNames.Replace(array.Type().String()))
	}
	vector := make([]float64, array.Len())
	for i := range vector {
		element := array.Index(i).Interface()
		v, t := Classify(element)
		vector[i] = v.Num
		if t != value.NumberType || !value.Finite(v.Num) {
			return v, fmt.Errorf("a vector cannot hold %.100q, which is not a finite number", fmt.Sprint(element))
		}
	}
	return value.Value{Ref: vector}, nil
}

// Classify converts x, from a column of AnyType, to a Value and its type. The type is AnyType unless x is text, a
// number, a flag or a time.
func Classify(x any) (value.Value, value.Type) {
	switch x := x.(type) {
	case string:
		return value.Value{Text: x}, value.TextType
	case float64:
		return value.Value{Num: x}, value.NumberType
	case int:
		return value.Value{Num: float64(x)}, value.NumberType
	case int64:
		return value.Value{Num: float64(x)}, value.NumberType
	case bool:
		return value.OfFlag(x), value.FlagType
	case time.Time:
		return value.OfTime(x), value.TimeType
	}
	return value.Value{Ref: x, Nil: x == nil}, value.AnyType
}
