package rules_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

func TestAKindOfStoreSuppliesItsOwnTierOptions(t *testing.T) {
	kinds := catalog.New()
	kinds.Stores = append(kinds.Stores, store.Kind{
		Name: "wide", Title: "WideDB", TierOptions: []spec.Option{{Name: "attribute"}},
		Configure: func(string, spec.Options) *store.Config {
			return &store.Config{Column: func(tier spec.Options) string { return cmp.Or(tier["attribute"].String(), "usual") }}
		},
	})
	loadTier := func(tier string) (*plan.Plan, error) {
		text := "stores: {w: {type: wide}}\nsources: {s: {type: list, key: s, tiers: [" + tier + "]}}\nscenes: {home: {recall: [s]}}"
		p, _, err := rules.Load([]rules.File{{Path: "a.yaml", Data: []byte(text)}}, kinds)
		return p, err
	}
	for tier, want := range map[string]string{"w": "usual", "{store: w, attribute: other}": "other"} {
		p, err := loadTier(tier)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Sources[0].Storage[0].Column; got != want {
			t.Errorf("the tier %s has the column %q, want %q", tier, got, want)
		}
	}
	for tier, want := range map[string]string{
		"{store: embedded, attribute: a}":          "only WideDB stores take it",
		"{store: w, column: 'd:v'}":                "only HBase stores take it",
		"{store: local, ttl: 1m, attribute: a}, w": `a cache tier does not take "attribute"`,
	} {
		if _, err := loadTier(tier); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the tier %s gave %v, want %q", tier, err, want)
		}
	}
}
