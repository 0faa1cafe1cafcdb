package expression

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/value"
)

var withPrefilter = Options{Want: value.FlagType, PrefilterMayRead: func(v Variable) bool { return v.Type != value.ListType }}

func TestAPrefilterIsTheRepeatableStartOfACondition(t *testing.T) {
	w := randomWorld(rand.New(rand.NewPCG(1, 2)))
	for source, want := range map[string]string{
		`genre == params.uid`: "params.uid",
		`genre == params.uid and quality > params.n and item.id in hot and dirty`: "params.uid params.n",
		`(adult or dirty) && random() < 0.5`:                                      "dirty",
		`adult or item.id in hot`:                                                 "none",
		`item.id in hot and adult`:                                                "none",
		`age_days(published) < 2`:                                                 "none",
		`quality < now().Hour()`:                                                  "none",
		`any(tags, random() < 0.5)`:                                               "none",
	} {
		got := []string{"none"}
		if p := w.compile(t, source, withPrefilter).Prefilter; p != nil {
			got = nil
			for _, v := range p.Inputs {
				got = append(got, v.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", source, got, want)
		}
	}
}

func TestWhereAPrefilterIsFalseSoIsItsConditionAtAnyTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	refused := 0
	for range 1500 {
		w := randomWorld(rng)
		source := generate(rng, "B", 2) + " and " + generate(rng, "B", 2) + " and " + generate(rng, "B", 2)
		condition := w.compile(t, source, withPrefilter)
		if condition.Prefilter == nil {
			continue
		}
		rows := w.arena.Sequence(w.size)
		earlier := w.machine().Eval(condition.Prefilter.Program, w, w.size, rows, NeedValues)
		m := w.machine()
		m.Seed++
		m.Now = m.Now.Add(1000 * time.Hour)
		whole := m.Eval(condition, w, w.size, rows, NeedValues)
		for _, row := range slices.DeleteFunc(rows, func(r int32) bool { return earlier.Fault(r) != OK || earlier.Nums[r] != 0 }) {
			refused++
			if whole.Fault(row) != OK || whole.Nums[row] != 0 {
				t.Fatalf("%s\nrow %d gives %s", source, row, describe(&whole, row))
			}
		}
	}
	if refused == 0 {
		t.Error("no prefilter refused a row")
	}
}
