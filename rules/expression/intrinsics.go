package expression

import (
	"fmt"
	"math"
	"reflect"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/xhit/go-str2duration/v2"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

var errTooLarge = fmt.Errorf("a value is too large; the limit is %d elements or bytes", limit.ExpressionValue)

// intrinsics are the functions that lowered trees call on the VM. They allocate on the heap and not in the arena,
// because a predicate may call them in a loop until the deadline, and only the heap frees garbage meanwhile.
var intrinsics = func() conf.FunctionsTable {
	table := conf.FunctionsTable{}
	add := func(name string, f func(m *Machine, args []any) (any, error)) {
		table[name] = &builtin.Function{Name: name, Func: func(args ...any) (any, error) {
			return f(args[0].(*Machine), args[1:])
		}}
	}
	add(callVariable, vmVariable)
	add(callGuard, vmGuard)
	add(callIDs, vmIDs)
	add(callList, vmList)
	add(callTakeList, vmTakeOrSample)
	add(callLogicBegin, vmLogicBegin)
	add(callLogicLeft, vmLogicLeft)
	add(callLogicEnd, vmLogicEnd)
	add(callDigits, vmDigits)
	add("sample", vmTakeOrSample)
	add("take", vmTake)
	add("uniq", vmUniq)
	add("random", vmRandom)
	add("beta", vmBeta)
	add("overlap", vmOverlap)
	add(callPlainZero, func(_ *Machine, args []any) (any, error) {
		if args[0] == any(0.0) {
			return 0.0, nil
		}
		return args[0], nil
	})
	add(callShort, func(_ *Machine, args []any) (any, error) {
		if text, _ := args[0].(string); len(text) > args[1].(int) {
			return nil, fmt.Errorf("a text has %d bytes, and the limit for this pattern is %d", len(text), args[1])
		}
		return args[0], nil
	})
	add("duration", func(_ *Machine, args []any) (any, error) { return str2duration.ParseDuration(fmt.Sprint(args[0])) })
	add(callLen, func(_ *Machine, args []any) (any, error) { return args[0].(*value.List).Len(), nil })
	add(callIn, func(_ *Machine, args []any) (any, error) { return vmLookUp(callIn, args[1], args[0]) != 0, nil })
	add("rank", func(_ *Machine, args []any) (any, error) { return int(vmLookUp("rank", args[0], args[1])), nil })
	add("score", func(_ *Machine, args []any) (any, error) { return vmLookUp("score", args[0], args[1]), nil })
	add("relative", func(_ *Machine, args []any) (any, error) { return vmLookUp("relative", args[0], args[1]), nil })
	add("now", func(m *Machine, _ []any) (any, error) { return value.OfTime(m.Now).Go(value.TimeType), nil })
	add("age_days", func(m *Machine, args []any) (any, error) {
		t, err := argument(args[0], value.TimeType)
		return (value.OfTime(m.Now).Num - t) / millisecondsPerDay, err
	})
	for name, f := range mathFunctions {
		add(name, func(_ *Machine, args []any) (any, error) {
			x, err := argument(args[0], value.NumberType)
			return f(x), err
		})
	}
	for name := range vectorFunctions {
		add(name, func(_ *Machine, args []any) (any, error) { return vmVectorFunction(name, args) })
	}
	return table
}()

// argument converts an intrinsic's argument to a number or a time. Nil is an error.
func argument(x any, t value.Type) (float64, error) {
	v, err := fromVM(x, t)
	if v.Nil {
		return 0, errNil
	}
	return v.Num, err
}

func countArgument(x any) (int, error) {
	n, err := argument(x, value.NumberType)
	if err != nil {
		return 0, err
	}
	return entryCount(n)
}

func vmVariable(m *Machine, args []any) (any, error) {
	variable := &m.variables[args[0].(int)]
	v, unknown := m.read(args[0].(int))
	m.vmRun.undecided = m.vmRun.undecided || unknown
	switch {
	case variable.Type == value.ListType:
		return v.Ref, nil
	case variable.Whole && !v.Nil && v.Num == math.Trunc(v.Num):
		return int(v.Num), nil
	}
	return v.Go(variable.Type), nil
}

// vmGuard returns its argument, or an error if the deadline has passed or the argument is too large. expr cannot cancel
// a run, so every loop body, and every operation that walks a value, calls vmGuard.
func vmGuard(m *Machine, args []any) (any, error) {
	if m.outOfTime() {
		return nil, ErrOutOfTime
	}
	if spend(args[0], limit.ExpressionValue) < 0 {
		return nil, errTooLarge
	}
	return args[0], nil
}

// spend subtracts the size of x from budget, and returns what is left. It stops early once the budget is negative. A
// part of x counts each time that it is referred to: [a, a] is cheap to build, but costs twice as much as a to compare.
func spend(x any, budget int) int {
	switch x := x.(type) {
	case []any:
		for i := 0; i < len(x) && budget >= 0; i++ {
			budget = spend(x[i], budget-1)
		}
	case map[string]any:
		for _, element := range x {
			budget = spend(element, budget-1)
			if budget < 0 {
				break
			}
		}
	case string:
		budget -= len(x) / 64 // comparing this many bytes costs about as much as one element
	default:
		if v := reflect.ValueOf(x); v.Kind() == reflect.Slice {
			budget -= v.Len()
		} else if v.Kind() == reflect.Map {
			for entries := v.MapRange(); budget >= 0 && entries.Next(); {
				budget = spend(entries.Value().Interface(), budget-1)
			}
		}
	}
	return budget
}

// vmIDs returns the ids of a list as an array. It caches the arrays of a few long lists.
func vmIDs(m *Machine, args []any) (any, error) {
	const minCachedLength, maxCachedLists = 32, 16
	list := args[0].(*value.List)
	ids, ok := m.vmRun.ids[list]
	if !ok {
		ids = list.IDs()
		if len(ids) >= minCachedLength && len(m.vmRun.ids) < maxCachedLists {
			if m.vmRun.ids == nil {
				m.vmRun.ids = map[*value.List][]string{}
			}
			m.vmRun.ids[list] = ids
		}
	}
	return ids, nil
}

// vmList turns an array into a list. An id keeps the score that it has in the first origin list that contains it.
func vmList(m *Machine, args []any) (any, error) {
	ids, err := labelsOf(args[0])
	if err != nil {
		return nil, err
	}
	list := value.Heap.Unscored(ids)
	origins := args[1].([]int)
	for i := len(origins) - 1; i >= 0; i-- {
		v, _ := m.read(origins[i])
		list.Inherit(v.List())
	}
	return vmGuard(m, []any{list})
}

// labelsOf formats x, a value from a column of AnyType, as ids. An array gives an id for each element, and any other
// value gives one id.
func labelsOf(x any) ([]string, error) {
	if ids, ok := x.([]string); ok {
		return ids, nil
	}
	array := reflect.ValueOf(x)
	if array.Kind() != reflect.Slice {
		array = reflect.ValueOf([]any{x})
	}
	ids := make([]string, array.Len())
	for i := range ids {
		element := array.Index(i).Interface()
		label, ok := AppendLabel(nil, value.Value{Ref: element}, value.AnyType)
		if !ok {
			return nil, fmt.Errorf("%s cannot be an id", goNames.Replace(fmt.Sprintf("%T", element)))
		}
		ids[i] = string(label)
	}
	return ids, nil
}

// vmTakeOrSample implements take for a list or, if it is also given a call site, sample.
func vmTakeOrSample(m *Machine, args []any) (any, error) {
	n, err := countArgument(args[1])
	if err != nil {
		return nil, err
	}
	if len(args) > 2 {
		return vmGuard(m, []any{m.sample(value.Heap, args[0].(*value.List), n, args[2].(callSite))})
	}
	return value.Heap.Take(args[0].(*value.List), n), nil
}

// vmTake is expr's take for arrays, except that the count may be a float, as a number param is.
func vmTake(_ *Machine, args []any) (any, error) {
	n, err := countArgument(args[1])
	if err != nil {
		return nil, err
	}
	return builtin.Builtins[builtin.Index["take"]].Func(args[0], n)
}

func vmDigits(_ *Machine, args []any) (any, error) {
	if x, ok := args[0].(float64); ok {
		return string(value.AppendNumber(nil, x)), nil
	}
	return args[0], nil
}

// vmUniq replaces expr's uniq, which compares every pair in one uninterruptible call.
func vmUniq(m *Machine, args []any) (any, error) {
	array := reflect.ValueOf(args[0])
	if array.Kind() != reflect.Slice {
		return nil, fmt.Errorf("uniq needs a list, not %v", args[0])
	}
	seen := map[any]bool{}
	distinct := []any{}
	for i := range array.Len() {
		element := array.Index(i).Interface()
		key := element
		switch v, t := Classify(element); {
		case t == value.NumberType:
			key = v.Num // 1 and 1.0 are the same
		case t == value.AnyType && !v.Nil:
			key = [1]string{fmt.Sprintf("%#v", element)} // the element itself may not be hashable
		}
		if !seen[key] {
			seen[key] = true
			distinct = append(distinct, element)
		}
	}
	return vmGuard(m, []any{distinct})
}

func vmLookUp(name string, list, id any) float64 {
	text, isText := id.(string)
	if !isText {
		label, _ := AppendLabel(nil, value.Value{Ref: id}, value.AnyType)
		text = string(label)
	}
	return lookUps[name](list.(*value.List), value.Heap, text)
}
