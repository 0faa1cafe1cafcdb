package expression

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/value"
)

// This file has the functions that compare vectors and lists: dot, cosine and overlap.

// vectorFunctions take two vectors of the same length, which is not 0.
var vectorFunctions = map[string]func(a, b []float64) float64{"dot": floats.Dot, "cosine": cosine}

func cosine(a, b []float64) float64 {
	norms := math.Sqrt(floats.Dot(a, a)) * math.Sqrt(floats.Dot(b, b))
	if norms == 0 {
		return 0
	}
	return min(max(floats.Dot(a, b)/norms, -1), 1)
}

// compareVectors applies dot or cosine. An empty vector stands for a missing one, and gives 0.
func compareVectors(name string, a, b []float64) (float64, error) {
	switch {
	case len(a) == 0 || len(b) == 0:
		return 0, nil
	case len(a) != len(b):
		return 0, fmt.Errorf("%s needs vectors of one length, and these have %d and %d numbers", name, len(a), len(b))
	}
	return vectorFunctions[name](a, b), nil
}

// vectorFunction compiles dot(a, b) or cosine(a, b).
func vectorFunction(name string, a, b node) (node, bool) {
	return node{typ: value.NumberType, perRow: align(&a, &b), run: func(m *Machine, rows []int32) value.Column {
		left := a.run(m, rows).Refs
		right := b.run(m, rows).Refs
		out := m.column(value.NumberType)
		for _, r := range rows {
			var err error
			out.Nums[r], err = compareVectors(name, left[r].([]float64), right[r].([]float64))
			if err != nil {
				m.fault(r, Erred, err)
			}
		}
		return out
	}}, a.typ == value.VectorType && b.typ == value.VectorType
}

func vmVectorFunction(name string, args []any) (any, error) {
	var vectors [2][]float64
	for i, arg := range args {
		v, err := fromVM(arg, value.VectorType)
		if err != nil {
			return nil, err
		}
		vectors[i] = v.Ref.([]float64)
	}
	return compareVectors(name, vectors[0], vectors[1])
}

// overlapOf compiles overlap(list, ids). A list that differs between rows is left to the VM, which checks the deadline.
func overlapOf(list, ids node) (node, bool) {
	isOneList := !list.perRow
	return node{typ: value.NumberType, perRow: align(&list, &ids), run: func(m *Machine, rows []int32) value.Column {
		lists := list.run(m, rows).Refs
		wanted := ids.run(m, rows).Refs
		out := m.column(value.NumberType)
		if len(rows) == 0 {
			return out
		}
		one := lists[rows[0]].(*value.List)
		total := totalScore(one)
		for _, r := range rows {
			out.Nums[r] = overlap(m.Arena, one, wanted[r].(*value.List), total)
		}
		return out
	}}, isOneList
}

func vmOverlap(m *Machine, args []any) (any, error) {
	list := args[0].(*value.List)
	return vmGuard(m, []any{overlap(value.Heap, list, args[1].(*value.List), totalScore(list))})
}

func totalScore(list *value.List) (total float64) {
	for _, e := range list.Entries() {
		total += e.Score
	}
	return total
}

// overlap returns the share of a list's total score that some ids have. It returns 0 unless the total is positive.
func overlap(a *value.Arena, list, ids *value.List, total float64) float64 {
	if total <= 0 {
		return 0
	}
	sum := 0.0
	for _, e := range ids.Entries() {
		sum += list.Score(a, e.ID)
	}
	return sum / total
}
