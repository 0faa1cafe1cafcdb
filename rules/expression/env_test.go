package expression

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/value"
)

var testNow = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// world is a Scope and an Env. A variable with one value is the same for every row.
type world struct {
	arena     value.Arena
	size      int
	variables []Variable
	values    [][]value.Value
	failed    [][]bool
}

func (w *world) add(name string, t value.Type, perRow bool, values ...value.Value) int {
	i := len(w.variables)
	w.variables = append(w.variables, Variable{Name: name, Address: Address{Index: i}, Type: t, PerRow: perRow})
	w.values, w.failed = append(w.values, values), append(w.failed, make([]bool, len(values)))
	return i
}

func (w *world) Group(name string) bool { return name == "item" || name == "params" }

func (w *world) Lookup(name string) (Variable, *Problem) {
	for _, v := range w.variables {
		if v.Name == name {
			return v, nil
		}
	}
	return Variable{}, &Problem{Message: "unknown name " + name}
}

func (w *world) RowID() (Variable, bool) {
	v, m := w.Lookup("item.id")
	return v, m == nil
}

func (w *world) Scalar(v *Variable) value.Value { return w.values[v.Address.Index][0] }

func (w *world) Column(v *Variable, rows []int32) value.Column {
	c := w.arena.NewColumn(v.Type, w.size)
	for _, r := range rows {
		c.Set(&w.arena, r, w.values[v.Address.Index][r])
	}
	return c
}

func (w *world) Unknown(v *Variable, _ []int32, _ Need) []bool {
	if failed := w.failed[v.Address.Index]; slices.Contains(failed, true) {
		return failed
	}
	return nil
}

func (w *world) machine() *Machine {
	return &Machine{Arena: &w.arena, Seed: 7, Now: testNow, Deadline: time.Now().Add(time.Hour)}
}

func (w *world) compile(t *testing.T, text string, o Options) *Program {
	t.Helper()
	o.Scope = w
	p, problems := Compile(text, o)
	if p == nil {
		t.Fatalf("%s: %+v", text, problems)
	}
	return p
}

func text(s string) value.Value { return value.Value{Text: s} }

func number(x float64) value.Value { return value.Value{Num: x} }

// scored returns a list of the ids, which score from top down in steps of 1.
func scored(top float64, ids string) value.Value {
	list := value.Heap.NewList(len(ids))
	for i, id := range strings.Fields(ids) {
		list.Add(value.NewEntry(id, top-float64(i)))
	}
	return value.Value{Ref: list}
}
