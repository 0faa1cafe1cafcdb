package eventlog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/value"
)

// selection evaluates the expressions of --where and --weight. It is their [expression.Env].
type selection struct {
	where, weight *expression.Program  // nil if not given
	weighed       []string             // as in Reading
	columns       []importer.LogColumn // the columns that the expressions name
	row           []value.Value        // the current row's value in each of the columns
	machine       expression.Machine
}

// knownTypes returns the types of the columns whose use in the log is known, by name.
func (r Reading) knownTypes() map[string]value.Type {
	types := map[string]value.Type{}
	for _, p := range r.Params {
		types[p.Name] = p.Type
	}
	types[pageColumn] = value.TextType
	types[cmp.Or(r.User, "user")] = value.TextType
	types[cmp.Or(r.Item, "item")] = value.TextType
	types[cmp.Or(r.Event, "event")] = value.TextType
	types[cmp.Or(r.Time, "time")] = value.TimeType
	return types
}

func newSelection(r Reading, known map[string]value.Type) (s *selection, err error) {
	const noDeadline = 1 << 62
	s = &selection{weighed: r.Weighed, machine: expression.Machine{Arena: &value.Arena{}, Now: r.Now, Deadline: time.Now().Add(noDeadline)}}
	s.where, err = s.compile("--where", r.Where, value.FlagType, known)
	if err != nil {
		return nil, err
	}
	s.weight, err = s.compile("--weight", r.Weight, value.NumberType, known)
	return s, err
}

// compile compiles the expression of a flag, and adds the columns that it names. It returns nil for no expression.
//
// A CSV file does not say what type a column has. So a column that is not in known gets the type that the expression
// needs: in `row.rating >= 4` it is a number, and in `row.region == "01"` it is text.
func (s *selection) compile(flag, text string, want value.Type, known map[string]value.Type) (*expression.Program, error) {
	if text == "" {
		return nil, nil
	}
	first := len(s.columns)
	compileWith := func(columns []importer.LogColumn) (*expression.Program, *rowScope, error) {
		scope := &rowScope{flag: flag, known: known, first: first, columns: slices.Clone(columns)}
		p, problems := expression.Compile(text, expression.Options{Scope: scope, Want: want, Place: flag})
		if p == nil {
			return nil, nil, fmt.Errorf("%s: %s", flag, strings.TrimSuffix(problems[0].Message+": "+problems[0].Hint, ": "))
		}
		return p, scope, nil
	}
	_, untyped, err := compileWith(nil)
	if err != nil {
		return nil, err
	}
	typed := slices.Clone(untyped.columns)
	for i, c := range untyped.columns {
		if c.Type != value.AnyType {
			continue
		}
		fitting := slices.DeleteFunc([]value.Type{value.NumberType, value.TextType, value.FlagType, value.TimeType, value.ListType},
			func(t value.Type) bool {
				trial := slices.Clone(untyped.columns)
				trial[i].Type = t
				_, _, err := compileWith(trial)
				return err != nil
			})
		// Where both a number and text fit, as in `row.a == row.b`, each cell decides for itself.
		isAmbiguous := slices.Contains(fitting, value.NumberType) && slices.Contains(fitting, value.TextType)
		if len(fitting) > 0 && !isAmbiguous {
			typed[i].Type = fitting[0]
		}
	}
	p, _, err := compileWith(typed)
	s.columns = append(s.columns, typed...)
	return p, err
}

// keeps reports whether --where keeps a row. A row that it cannot decide, because a cell is blank, is not kept.
func (s *selection) keeps(row []value.Value) (bool, error) {
	result := s.eval(s.where, row, expression.NeedNothing)
	if result.Fault(0) != expression.OK && s.hasBlank(s.where) {
		// With the blank cells undecided, the other side of an `and` or an `or` may still decide the row.
		result = s.eval(s.where, row, expression.NeedValues)
	}
	if result.Fault(0) == expression.Erred {
		return false, fmt.Errorf("--where: %w", result.Err)
	}
	return result.Fault(0) == expression.OK && result.At(0).Num != 0, nil
}

// weigh returns the weight of an event's row. That is 1 if no method learns from the event, since its row may lack the cells to weigh.
func (s *selection) weigh(e Event, row []value.Value) (float64, error) {
	if s.weight == nil || e.User == "" || s.weighed != nil && !slices.Contains(s.weighed, cmp.Or(e.Name, Watch)) {
		return 1, nil
	}
	result := s.eval(s.weight, row, expression.NeedNothing)
	switch {
	case result.Fault(0) != expression.OK && s.hasBlank(s.weight):
		return 0, errors.New("--weight: a cell that it needs is blank: give a default with ??, as in row.seconds ?? 60")
	case result.Fault(0) != expression.OK:
		return 0, fmt.Errorf("--weight: %w", result.Err)
	}
	weight := result.At(0).Num
	if !(weight >= 0 && weight <= limit.LogWeight) {
		return 0, fmt.Errorf("--weight: it gives %v, and a weight must be from 0 to %d", weight, limit.LogWeight)
	}
	return weight, nil
}

func (s *selection) eval(p *expression.Program, row []value.Value, need expression.Need) expression.Result {
	s.row = row
	s.machine.Arena.Reset()
	s.machine.Seed++ // so that random() differs between rows
	return s.machine.Eval(p, s, 1, expression.OneRow, need)
}

// hasBlank reports whether the current row has no value in a column that p names.
func (s *selection) hasBlank(p *expression.Program) bool {
	return slices.ContainsFunc(p.Variables, func(v expression.Variable) bool { return s.row[v.Address.Index].Nil })
}

// Scalar implements [expression.Env].
func (s *selection) Scalar(v *expression.Variable) value.Value {
	if s.row[v.Address.Index].Nil {
		return value.Missing(v.Type)
	}
	return s.row[v.Address.Index]
}

// Column implements [expression.Env]. It is never called, because rows are evaluated one at a time.
func (s *selection) Column(*expression.Variable, []int32) value.Column { return value.Column{} }

// Unknown implements [expression.Env].
func (s *selection) Unknown(v *expression.Variable, _ []int32, _ expression.Need) []bool {
	if s.row[v.Address.Index].Nil {
		return []bool{true}
	}
	return nil
}

// rowScope resolves row.NAME for one expression, and collects the columns that it names.
type rowScope struct {
	flag    string
	known   map[string]value.Type
	first   int // the position in a row of the first of the columns
	columns []importer.LogColumn
}

// Group implements [expression.Scope].
func (*rowScope) Group(name string) bool { return name == "row" }

// RowID implements [expression.Scope].
func (*rowScope) RowID() (expression.Variable, bool) { return expression.Variable{}, false }

// Lookup implements [expression.Scope].
func (s *rowScope) Lookup(name string) (expression.Variable, *expression.Problem) {
	column, ok := strings.CutPrefix(name, "row.")
	if !ok {
		return expression.Variable{}, &expression.Problem{
			Message: fmt.Sprintf("unknown name %q", name),
			Hint:    `write a column as row.NAME, and text in quotes, as in row.event == "watch"`,
		}
	}
	i := slices.IndexFunc(s.columns, func(c importer.LogColumn) bool { return c.Name == column })
	if i < 0 {
		i = len(s.columns)
		s.columns = append(s.columns, importer.LogColumn{Name: column, Type: s.known[column], Flag: "row.NAME in " + s.flag})
	}
	return expression.Variable{Name: name, Address: expression.Address{Index: s.first + i}, Type: s.columns[i].Type}, nil
}
