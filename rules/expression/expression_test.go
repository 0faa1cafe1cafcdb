package expression

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/recod/recod/value"
)

func smallWorld() *world {
	w := &world{size: 1}
	w.add("hot", value.ListType, false, scored(9, "a b c d"))
	w.add("history", value.ListType, false, scored(100, "c x"))
	w.add("params.uid", value.TextType, false, text("007"))
	w.add("params.n", value.NumberType, false, number(2))
	w.add("params.missing", value.TextType, false, value.Missing(value.TextType))
	w.add("published", value.TimeType, false, value.OfTime(testNow.Add(-36*time.Hour)))
	w.add("params.vector", value.VectorType, false, value.Value{Ref: []float64{3, 4}})
	w.add("score", value.NumberType, false, number(5))
	w.failed[w.add("broken", value.FlagType, false, value.Missing(value.FlagType))][0] = true
	return w
}

func TestMeanings(t *testing.T) {
	for source, want := range map[string]string{
		`params.missing ?? params.uid`:     `"007" 0`,
		`params.missing == "x"`:            `"" 0`,
		`params.missing + "x"`:             "fault 2",
		`score(hot, "b") + rank(hot, "c")`: `"" 11`,
		`relative(hot, "b") == score(hot, "b") / score(hot, "a") and relative(hot, "z") + relative([], "a") == 0`: `"" 1`,
		`score(hot, "z") + rank(hot, "z")`:                                    `"" 0`,
		`score + score(hot, "a")`:                                             `"" 14`, // a source can share a function's name
		`dot(params.vector, [1, 2])`:                                          `"" 11`,
		`cosine(params.vector, [1, 0])`:                                       `"" 0.6`,
		`cosine(params.vector, [0, 0]) + dot(params.vector, [])`:              `"" 0`,
		`dot(params.vector, [1, 2, 3])`:                                       "fault 2",
		`overlap(hot, history) * 30`:                                          `"" 7`,
		`overlap(hot, "a") + overlap(hot, params.missing) + overlap([], "a")`: `"" 0.3`,
		`beta(0, 1)`:                                             "fault 2",
		`age_days(published)`:                                    `"" 1.5`,
		`now().Hour()`:                                           `"" 12`,
		`take(hot, params.n)`:                                    "a:9 b:8",
		`filter(hot, # not in history)`:                          "a:9 b:8 d:6",
		`concat(history, hot)`:                                   "c:100 x:99 a:9 b:8 d:6",
		`["p", "q", "p"]`:                                        "p:1 q:0.5",
		`let top = take(hot, 1); first(top) + "!"`:               `"a!" 0`,
		`let h = hot; take(h, 1)`:                                "a:9",
		`0 < params.n < 3 < score`:                               `"" 1`,
		`0 < len(sample(["a"], 1)) < 5`:                          `"" 1`,
		`::now() == now() && now() - duration("2d") < published`: `"" 1`,
		`repeat("a", 9999) matches "(a?){1000}b"`:                "fault 2",
		`broken or false`:                                        "fault 1",
		`true or broken`:                                         `"" 1`,
		`7 % 0`:                                                  "fault 2",
	} {
		w := smallWorld()
		result := w.machine().Eval(w.compile(t, source, Options{InferList: true}), w, 1, OneRow, NeedValues)
		if got := describe(&result, 0); got != want {
			t.Errorf("%s gives %s (%v), want %s", source, got, result.Err, want)
		}
	}
}

func TestCommonExpressionsDoNotAllocate(t *testing.T) {
	w := randomWorld(rand.New(rand.NewPCG(1, 1)))
	for _, source := range []string{
		`item.score * 0.7 + quality * 0.3 + 1 / (1 + item.rank)`,
		`quality > 0.2 and genre in ["a", "b"] and item.id not in history`,
		`(adult ? 0 : score(take(hot, 3), item.id)) * exp(-age_days(published) / 90) + random()`,
		`(label ?? params.uid) + "_" + genre`,
	} {
		p, m := w.compile(t, source, Options{}), w.machine()
		run := func() {
			w.arena.Reset()
			m.Eval(p, w, w.size, w.arena.Sequence(w.size), NeedNothing)
		}
		for range 5 { // the arena grows to fit
			run()
		}
		if allocations := testing.AllocsPerRun(10, run); allocations > 0 {
			t.Errorf("%s allocates %v times, so part of it runs on the VM", source, allocations)
		}
	}
}

// Each of these would run for hours.
func TestAnExpressionStopsAtTheDeadlineOrALimit(t *testing.T) {
	var ids []string
	for i := range 20_000 {
		ids = append(ids, fmt.Sprint(i))
	}
	w := &world{size: 1}
	w.add("big", value.ListType, false, value.Value{Ref: value.Heap.Unscored(ids)})
	for source, want := range map[string]string{
		`sum(big, sum(big, sum(big, len(#))))`:                       "out of time",
		`count(big, all(big, all(big, true)))`:                       "out of time",
		`sum(big, sum(big, len(sample(big, 9000))))`:                 "out of time",
		`let a = reduce(1..60, [#acc, #acc], [1]); a == a`:           "too large",
		`len(reduce(1..60, string(#acc) + string(#acc), "xxxxxxx"))`: "memory budget",
	} {
		m := w.machine()
		if want == "out of time" {
			m.Deadline = time.Now().Add(10 * time.Millisecond)
		}
		result := m.Eval(w.compile(t, source, Options{}), w, 1, OneRow, NeedValues)
		if result.Err == nil || !strings.Contains(result.Err.Error(), want) || errors.Is(result.Err, ErrOutOfTime) != (want == "out of time") {
			t.Errorf("%s ends with %v, want %q", source, result.Err, want)
		}
	}
}

func TestRandomNumbersAreEvenAndIndependent(t *testing.T) {
	const n = 4000
	w := &world{size: n}
	ids := make([]value.Value, n)
	for i := range ids {
		ids[i] = text(fmt.Sprint("v", i))
	}
	w.add("item.id", value.TextType, true, ids...)
	draw := func(place string, seed uint64) []float64 {
		m := w.machine()
		m.Seed = seed
		return m.Eval(w.compile(t, "random()", Options{Place: place}), w, n, w.arena.Sequence(n), NeedValues).Nums
	}
	base := draw("here", 1)
	for name, other := range map[string][]float64{"seed": draw("here", 2), "place": draw("there", 1)} {
		var quadrants [2][2]int
		for i := range base {
			quadrants[int(2*base[i])][int(2*other[i])]++
		}
		for _, count := range append(quadrants[0][:], quadrants[1][:]...) {
			if count < n/4-120 || count > n/4+120 {
				t.Errorf("with another %s, the draws fall into quadrants as %v", name, quadrants)
			}
		}
	}
}

func TestSampleGivesEveryEntryItsChance(t *testing.T) {
	w := smallWorld()
	p, picked := w.compile(t, "sample(hot, 2)", Options{}), map[string]int{}
	for seed := range uint64(2000) {
		m := w.machine()
		m.Seed = seed
		result := m.Eval(p, w, 1, OneRow, NeedValues)
		picked[describe(&result, 0)]++
	}
	for pair, count := range picked {
		if len(picked) != 12 || count < 120 || count > 220 {
			t.Errorf("of %d ordered pairs, %q came %d times in 2000", len(picked), pair, count)
		}
	}
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		"hot":                               "hot",
		"u_{params.uid}":                    "u_007",
		"{params.n}/{params.n / 4}/{true}.": "2/0.5/true.",
		"n{1e21}":                           "n1000000000000000000000",
		"{{{params.uid}}}":                  "{007}",
		`x{params.missing ?? "}"}`:          "x}",
		"x{params.missing ?? `a\\`}":        `xa\`,
		"u_{params.missing}":                "",
		`{params.uid}_{""}`:                 "",
	} {
		w := smallWorld()
		template, problems := CompileTemplate(source, Options{Scope: w})
		if template == nil {
			t.Fatalf("%s: %+v", source, problems)
		}
		got := w.machine().KeyParts(template, w, 1, OneRow).Texts[0]
		if got != "" {
			got = template.Key(got)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}

func TestBetaHasTheMeanAndVarianceOfItsDistribution(t *testing.T) {
	const n = 20_000
	ids := make([]value.Value, n)
	for i := range ids {
		ids[i] = text(fmt.Sprint(i))
	}
	w := &world{size: n}
	w.add("item.id", value.TextType, true, ids...)
	for _, c := range [][2]float64{{1, 1}, {2, 30}, {0.3, 0.5}, {5000, 95_000}} {
		a, b := c[0], c[1]
		draws := w.machine().Eval(w.compile(t, fmt.Sprintf("beta(%v, %v)", a, b), Options{}), w, n, w.arena.Sequence(n), NeedValues).Nums
		mean, variance := stat.MeanVariance(draws, nil)
		wantVariance := a * b / ((a + b) * (a + b) * (a + b + 1))
		if math.Abs(mean-a/(a+b)) > 4*math.Sqrt(wantVariance/n) || math.Abs(variance/wantVariance-1) > 0.06 {
			t.Errorf("beta(%v, %v) has the mean %v and the variance %v", a, b, mean, variance)
		}
	}
}
