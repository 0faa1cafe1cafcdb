package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// This file holds the engine, with its lazy ordering and early stops, to the plainest possible
// reading of the rule reference.

type modelItem struct {
	id      string
	score   float64
	quality float64
	tags    []string
}

// modelStep is a step as YAML, and as a function of the items and of those on the page above them.
type modelStep struct {
	yaml  string
	apply func(items, placed []modelItem) []modelItem
}

func stableBy(items []modelItem, key func(modelItem) float64) []modelItem {
	return slices.SortedStableFunc(slices.Values(items), func(a, b modelItem) int { return cmp.Compare(key(b), key(a)) })
}

func fitsAmong(others []modelItem, item modelItem, most int) bool {
	return !slices.ContainsFunc(item.tags, func(tag string) bool {
		sharing := slices.DeleteFunc(slices.Clone(others), func(o modelItem) bool { return !slices.Contains(o.tags, tag) })
		return len(sharing) >= most
	})
}

func modelSpread(window, most int, strict bool) modelStep {
	yaml := fmt.Sprintf("{spread: {by: video.tags, window: %d, max: %d, strict: %v}}", window, most, strict)
	return modelStep{yaml, func(items, placed []modelItem) []modelItem {
		page := slices.Clone(placed)
		for len(items) > 0 {
			recent := page[max(0, len(page)-window+1):]
			i := slices.IndexFunc(items, func(item modelItem) bool { return fitsAmong(recent, item, most) })
			if i < 0 && strict {
				break
			}
			i = max(i, 0)
			page, items = append(page, items[i]), slices.Delete(items, i, i+1)
		}
		return page[len(placed):]
	}}
}

func randomStep(rng *rand.Rand) modelStep {
	n := 1 + rng.IntN(3)
	return []modelStep{
		{"{filter: video.quality > 0}", func(items, _ []modelItem) []modelItem {
			return slices.DeleteFunc(items, func(item modelItem) bool { return item.quality <= 0 })
		}},
		{"{filter: item.rank != 2}", func(items, _ []modelItem) []modelItem {
			return slices.Delete(items, min(1, len(items)), min(2, len(items)))
		}},
		{"{score: floor(item.score / 2) + video.quality}", func(items, _ []modelItem) []modelItem {
			for i, item := range items {
				items[i].score = float64(int(item.score/2)) + item.quality
			}
			return stableBy(items, func(item modelItem) float64 { return item.score })
		}},
		{"{sort: {by: video.quality, order: asc}}", func(items, _ []modelItem) []modelItem {
			return stableBy(items, func(item modelItem) float64 { return -item.quality })
		}},
		{fmt.Sprintf("{limit: %d}", 4*n), func(items, _ []modelItem) []modelItem { return items[:min(4*n, len(items))] }},
		{fmt.Sprintf("{cap: {by: video.tags, max: %d}}", n), func(items, placed []modelItem) []modelItem {
			page := slices.Clone(placed)
			for _, item := range items {
				if fitsAmong(page, item, n) {
					page = append(page, item)
				}
			}
			return page[len(placed):]
		}},
		modelSpread(1+rng.IntN(4), 1+rng.IntN(2), rng.IntN(3) == 0),
		modelSpread(3, 1, false),
	}[rng.IntN(8)]
}

func TestRandomScenesMatchAPlainModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		data, videos := map[string][]byte{}, make([]modelItem, 30)
		for i := range videos {
			videos[i] = modelItem{id: fmt.Sprint("v", i), quality: float64(rng.IntN(4))}
			for _, tag := range rng.Perm(4)[:[]int{0, 1, 1, 1, 2}[rng.IntN(5)]] {
				videos[i].tags = append(videos[i].tags, fmt.Sprint("t", tag))
			}
			data["v_"+videos[i].id] = record("quality", videos[i].quality, "tags", append([]string{}, videos[i].tags...))
		}
		lists := map[string][]modelItem{}
		for _, name := range []string{"a", "b", "c", "banned"} {
			var entries string
			for _, i := range rng.Perm(len(videos))[:rng.IntN(16)] {
				item := videos[i]
				item.score = float64(rng.IntN(5))
				lists[name], entries = append(lists[name], item), entries+fmt.Sprintf("%s:%v ", item.id, item.score)
			}
			data[name] = list(entries)
		}
		steps, yamls, limit := make([]modelStep, rng.IntN(5)), []string{}, 1+rng.IntN(20)
		for i := range steps {
			steps[i] = randomStep(rng)
			yamls = append(yamls, steps[i].yaml)
		}

		var page []modelItem
		for _, recalled := range [][]modelItem{slices.Concat(lists["a"], lists["b"]), lists["c"]} {
			var items []modelItem
			for _, item := range recalled {
				same := func(other modelItem) bool { return other.id == item.id }
				if at := slices.IndexFunc(items, same); at >= 0 {
					items[at].score += item.score
				} else if !slices.ContainsFunc(slices.Concat(lists["banned"], page), same) && item.quality < 3 {
					items = append(items, item)
				}
			}
			items = stableBy(items, func(item modelItem) float64 { return item.score })
			for _, step := range steps {
				items = step.apply(items, page)
			}
			page = append(page, items[:min(len(items), limit-len(page))]...)
		}
		var want []string
		for _, item := range page {
			want = append(want, item.id)
		}

		scene := fmt.Sprintf("steps: [%s], limit: %d", strings.Join(yamls, ", "), limit)
		t.Run("", func(t *testing.T) {
			s := open(t, `
sources:
  a: {type: list, key: a}
  b: {type: list, key: b}
  c: {type: list, key: c}
  banned: {type: list, key: banned}
  video: {type: record, key: "v_{item.id}", fields: {quality: number, tags: list}}
scenes:
  home: {timeout: 1m, recall: [a, b], fallback: [c], merge: sum, never: [banned], only: [video.quality < 3], `+scene+"}", data)
			if got := s.ask(); got != strings.Join(want, " ") {
				t.Errorf("%s\ngot  %s\nwant %s", scene, got, strings.Join(want, " "))
			}
		})
	}
}
