package main

import (
	"context"
	"slices"

	"github.com/recod/recod/kind"
)

var interleaveStep = kind.Step{
	Name: "interleave",
	Doc:  "takes the best item of each group, then the second best of each, and so on",
	Options: []kind.Option{
		{Name: "by", Type: kind.ItemText, Doc: "the item's group", Required: true},
	},
	New: func(kind.Options) (kind.StepFunc, error) {
		return interleave, nil
	},
}

func interleave(_ context.Context, items []kind.Item) ([]kind.Item, error) {
	groupSize := map[string]int{}
	rankInGroup := map[string]int{} // by item id
	for _, item := range items {
		group := item.Text("by")
		rankInGroup[item.ID] = groupSize[group]
		groupSize[group]++
	}
	slices.SortStableFunc(items, func(a, b kind.Item) int {
		return rankInGroup[a.ID] - rankInGroup[b.ID]
	})
	return items, nil
}
