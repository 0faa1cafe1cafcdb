package expression

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/value"
)

// grammar has the forms of each type of expression. The first forms of each are its leaves.
// Some have no column operation, so that both ways of running meet in one tree.
var grammar = map[string]struct {
	typ    value.Type
	leaves int
	forms  []string
}{
	"I": {value.NumberType, 6, []string{
		"0", "1", "3", "item.rank", "(-2)", "len(hot)",
		"(<I> + <I>)", "(<I> - <I>)", "(<I> * <I>)", "(<I> % <I>)", "(-<I>)", "abs(<I>)", "rank(<L>, <T>)",
		"now().Year()", "now().YearDay()", "now().Day()", "now().Hour()", "now().Minute()", "len(<L>)", "len(<T>)", "(<B> ? <I> : <I>)", "min(<I>, <I>)", "count(<L>, # > <T>)",
	}},
	"N": {value.NumberType, 7, []string{
		"0.0", "0.5", "item.score", "quality", "params.n", "params.none", "random()",
		"<I>", "(<N> + <N>)", "(<N> - <N>)", "(<N> * <N>)", "(<N> / <N>)", "(<N> ** <N>)", "(-<N>)",
		"abs(<N>)", "ceil(<N>)", "floor(<N>)", "round(<N>)", "log2(<N>)", "exp(<N>)", "log(<N>)", "sqrt(<N>)",
		"min(<N>, <N>)", "max(<N>, <N>)", "mean(<N>, <N>, 1)", "score(<L>, <T>)", "relative(<L>, <T>)", "age_days(<D>)", "(<N> ?? <N>)",
		"(<B> ? <N> : <N>)", "(<B> ? <N> : nil)", "float(<I>)", "(now().Unix() - 0.5)", "sum(<L>, random())",
		"beta(<N>, <N>)", "beta(1 + abs(<I>), 2)", "dot(<V>, <V>)", "cosine(<V>, <V>)", "overlap(<L>, <L>)", "overlap(<L>, <T>)",
	}},
	"T": {value.TextType, 7, []string{
		`"a"`, `""`, "item.id", "genre", "label", "params.uid", "params.missing",
		"(<T> + <T>)", "(<T> ?? <T>)", "(<B> ? <T> : <T>)", "(<B> ? nil : <T>)", "upper(<T> ?? '')", "first(<L>)", "string(<N>)",
	}},
	"V": {value.VectorType, 3, []string{"vector", "params.vector", "[1, 0.5]", "(<B> ? vector : params.vector)"}},
	"D": {value.TimeType, 2, []string{"published", "now()", "(<B> ? <D> : <D>)", `(<D> + duration("36h"))`}},
	"L": {value.ListType, 4, []string{
		"hot", "history", "tags", "broken",
		"take(<L>, <N>)", "sample(<L>, <I>)", "(<B> ? <L> : <L>)", "filter(<L>, # != <T>)", "reverse(<L>)", "uniq(concat(<L>, <L>))",
	}},
	"B": {value.FlagType, 4, []string{
		"true", "false", "dirty", "adult",
		"(not <B>)", "(<N> < <N> <= <N>)", "(<B> ?: <B>)", "(<B> and <B>)", "(<B> || <B>)", "(<B> == <B>)", "(<B> ? <B> : <B>)",
		"(<N> < <N>)", "(<N> <= <N>)", "(<N> > <N>)", "(<N> >= <N>)", "(<N> == <N>)", "(<N> != <N>)", "(<N> == nil)",
		"(<T> < <T>)", "(<T> >= <T>)", "(<T> == <T>)", "(nil != <T>)", "(<D> < <D>)", "(<D> == <D>)",
		"(<T> in <L>)", "(<T> not in <L>)", `(<T> in ["a", "c"])`, "(<I> in 1..3)",
		"(<T> contains <T>)", "(<T> startsWith <T>)", "(<T> endsWith <T>)", `(<T> matches "^[ab]")`, "any(<L>, # == <T>)",
	}},
}

var hole = regexp.MustCompile(`<[A-Z]>`)

func generate(rng *rand.Rand, symbol string, depth int) string {
	forms := grammar[symbol].forms
	if depth == 0 {
		forms = forms[:grammar[symbol].leaves]
	}
	return hole.ReplaceAllStringFunc(forms[rng.IntN(len(forms))], func(h string) string {
		return generate(rng, h[1:2], rng.IntN(depth))
	})
}

func randomWorld(rng *rand.Rand) *world {
	const rows = 12
	w := &world{size: rows}
	letters := strings.Split("abcdefghijkl", "")
	someIDs := func() string {
		rng.Shuffle(len(letters), func(i, j int) { letters[i], letters[j] = letters[j], letters[i] })
		return strings.Join(letters[:rng.IntN(len(letters))], " ")
	}
	column := func(name string, t value.Type, failing bool, at func(row int) value.Value) int {
		values := make([]value.Value, rows)
		for r := range values {
			values[r] = at(r)
		}
		i := w.add(name, t, true, values...)
		for r := range values {
			w.failed[i][r] = failing && rng.IntN(6) == 0
		}
		return i
	}
	anyNumber := func(int) value.Value { return number([]float64{0, 1, -1, 2.5, rng.NormFloat64()}[rng.IntN(5)]) }
	column("item.id", value.TextType, false, func(r int) value.Value { return text(string(rune('a' + r))) })
	column("item.score", value.NumberType, false, anyNumber)
	w.variables[column("item.rank", value.NumberType, false, func(r int) value.Value { return number(float64(r + 1)) })].Whole = true
	column("quality", value.NumberType, true, anyNumber)
	column("genre", value.TextType, true, func(int) value.Value { return text([]string{"", "a", "ab", "c"}[rng.IntN(4)]) })
	column("label", value.TextType, false, func(int) value.Value { return []value.Value{{Nil: true}, text("b")}[rng.IntN(2)] })
	column("adult", value.FlagType, true, func(int) value.Value { return value.OfFlag(rng.IntN(2) == 0) })
	column("tags", value.ListType, true, func(int) value.Value { return scored(1, someIDs()) })
	column("published", value.TimeType, false, func(int) value.Value {
		return value.OfTime(testNow.Add(-36 * time.Hour * time.Duration(rng.IntN(3))))
	})
	column("vector", value.VectorType, true, func(int) value.Value {
		return value.Value{Ref: [][]float64{{}, {0, 0}, {1, 2, 3}, {rng.NormFloat64(), 1}}[rng.IntN(4)]}
	})
	w.add("params.vector", value.VectorType, false, value.Value{Ref: []float64{3, 4}})
	w.add("params.n", value.NumberType, false, anyNumber(0))
	w.add("params.none", value.NumberType, false, value.Missing(value.NumberType))
	w.add("params.uid", value.TextType, false, text("c"))
	w.add("params.missing", value.TextType, false, value.Missing(value.TextType))
	w.add("dirty", value.FlagType, false, value.OfFlag(rng.IntN(2) == 0))
	w.add("hot", value.ListType, false, scored(100, someIDs()))
	w.add("history", value.ListType, false, scored(500, someIDs()))
	w.failed[w.add("broken", value.ListType, false, value.Missing(value.ListType))][0] = true
	return w
}

func describe(r *Result, row int32) string {
	v := r.At(row)
	switch {
	case r.Fault(row) != OK:
		return fmt.Sprintf("fault %d", r.Fault(row))
	case v.Nil:
		return "nil"
	case r.Type == value.ListType:
		var parts []string
		for _, e := range v.List().Entries() {
			parts = append(parts, fmt.Sprint(e.ID, ":", e.Score))
		}
		return strings.Join(parts, " ")
	case r.Type == value.AnyType:
		v, _ = Classify(v.Ref)
	}
	if math.IsNaN(v.Num) {
		return "NaN"
	}
	return fmt.Sprintf("%q %v", v.Text, v.Num+0)
}

func TestColumnOperationsAgreeWithTheVM(t *testing.T) {
	const expressions = 10_000
	rng := rand.New(rand.NewPCG(1, 2))
	symbols := []string{"N", "N", "N", "B", "B", "I", "T", "L", "D"}
	outcomes := map[Fault]int{}
	for range expressions {
		w, symbol := randomWorld(rng), symbols[rng.IntN(len(symbols))]
		source := generate(rng, symbol, 1+rng.IntN(4))
		o := Options{Want: grammar[symbol].typ}
		if symbol != "L" && rng.IntN(3) == 0 {
			o.Want = value.AnyType
		}
		columns := w.compile(t, source, o)
		o.vmOnly = true
		reference := w.compile(t, source, o)

		rows := slices.DeleteFunc(w.arena.Sequence(w.size), func(int32) bool { return rng.IntN(4) == 0 })
		need := Need(rng.IntN(3))
		got := w.machine().Eval(columns, w, w.size, rows, need)
		want := w.machine().Eval(reference, w, w.size, rows, need)
		onDefaults := w.machine().Eval(reference, w, w.size, rows, NeedNothing)
		for _, row := range rows {
			outcomes[want.Fault(row)]++
			if want.Fault(row) == Undecided && onDefaults.Fault(row) == Erred {
				continue // an error on a default ends the VM's run, before an `and` or `or` can decide the row
			}
			if a, b := describe(&got, row), describe(&want, row); a != b {
				t.Errorf("%s\nrow %d: columns give %s (%v), the VM gives %s (%v)", source, row, a, got.Err, b, want.Err)
				break
			}
		}
	}
	if outcomes[OK] < 2*outcomes[Erred] || outcomes[Erred] == 0 || outcomes[Undecided] == 0 {
		t.Errorf("the generator should mostly give values, and sometimes each fault; it gave %v", outcomes)
	}
}
