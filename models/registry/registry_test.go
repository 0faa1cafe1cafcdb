package registry_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/models"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
)

func newShelf() registry.Shelf {
	memory := scratch.New(time.Now)
	declared := &plan.Model{Name: "ranker", Method: "lambdamart", Store: memory.Declaration("memory"), Features: []models.Feature{{Name: "x", Definition: "d1"}}}
	return registry.Shelf{Declared: declared, Store: memory, Prefix: declared.KeyPrefix(0)}
}

func put(t *testing.T, s registry.Shelf, key, text string) {
	s.Store.Write(t.Context(), []store.Write{{Key: store.Key{Name: s.Prefix + key}, Value: store.Value{Bytes: []byte(text)}}})
}

// constant returns a model that gives every item the same score, and takes several parts to store.
func constant(score float64) *trees.Ensemble {
	e := &trees.Ensemble{Features: []trees.Feature{{Name: "x"}}, Base: score}
	for range 3000 {
		e.Trees = append(e.Trees, trees.Tree{Leaves: []trees.Leaf{{}}})
	}
	return e
}

func expectScore(t *testing.T, s registry.Shelf, want string) {
	t.Helper()
	stored, err := s.Read(t.Context())
	got := ""
	if err != nil {
		got = err.Error()
	} else {
		got = strconv.FormatFloat(stored.Raw([]float64{0}), 'g', -1, 64)
	}
	if !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

// publish returns the shelf that follows s, with a model that gives every item one score.
func publish(t *testing.T, s registry.Shelf, score float64) registry.Shelf {
	t.Helper()
	content, err := s.Next(t.Context(), constant(score), registry.Report{})
	if err != nil {
		t.Fatal(err)
	}
	s.Prefix += "next:"
	for name, data := range content {
		put(t, s, name, string(data))
	}
	return s
}

func TestADamagedModelIsNotServedAndDoesNotStopTheNextBuild(t *testing.T) {
	s := newShelf()
	expectScore(t, s, "not been built")
	s = publish(t, s, 14)
	expectScore(t, s, "14")
	put(t, s, "0:1", "damage")
	expectScore(t, s, "lost or damaged")
	s.Declared.Features[0].Definition = "another"
	expectScore(t, publish(t, s, 15), "15")
}

func TestEachVersionOfTheRulesKeepsItsLatestModel(t *testing.T) {
	s := newShelf()
	use := func(definition, method string) {
		s.Declared.Features = []models.Feature{{Name: "x", Definition: definition}}
		s.Declared.Method = method
	}
	for score, definition := range []string{"live", "live", "draft", "draft", "draft", "another", "draft"} {
		use(definition, "lambdamart")
		s = publish(t, s, float64(100+score))
	}
	expectScore(t, s, "106")
	use("live", "lambdamart")
	expectScore(t, s, "101")
	use("live", "logistic")
	expectScore(t, s, "the rules now ask for logistic")
}

// These values are in format 1, which must be read for good.
func TestFormat1IsReadAndALaterFormatIsLeftAlone(t *testing.T) {
	s := newShelf()
	s.Prefix = "recod:1:model.ranker:"
	if prefix := s.Declared.KeyPrefix(0); prefix != s.Prefix {
		t.Errorf("models from before builds had numbers are sought under %s", prefix)
	}
	put(t, s, "2:0", "tree\nversion=v4\nnum_tree_per_iteration=1\nmax_feature_idx=0\nfeature_names=x\n")
	put(t, s, "2:1", "\nTree=0\nnum_leaves=1\nleaf_value=7.5\n\nend of trees\nend of parameters\n")
	put(t, s, "header", `{"version":1,"models":[{"built":"2026-01-31T18:30:00Z","method":"lambdamart","scene":"home","from":"visit",
		"pages":9,"examples":90,"ndcg":0.2,"ndcg_without":0.1,"validation_pages":3,"features":[{"name":"x","definition":"d1"}],
		"output":"lambdamart","slot":2,"parts":2,"sha256":"1e5187781cb7e9a5e39dd3507fa0d64c2fc7138752739a4ad4b76be1bce740f5"}]}`)
	expectScore(t, s, "7.5")

	put(t, s, "header", `{"version":2,"models":{}}`)
	if _, err := s.Next(t.Context(), constant(1), registry.Report{}); err == nil {
		t.Error("the models of a later format were dropped")
	}
	expectScore(t, s, "is in format 2")
}
