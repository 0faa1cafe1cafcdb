package methods

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

var halfLifeOption = spec.Option{
	Name: "half_life", Is: spec.Duration, Default: "7d",
	Doc: "the age at which a watch counts half; with forever, scores are plain counts",
}

const byDoc = "the text or list field of the catalogue to group by, such as video.genre"

// onlyKey lists the one key part of a key that has no placeholder.
var onlyKey = []string{""}

var hot = plan.MethodKind{
	Name:    "hot",
	Options: []spec.Option{keepOption, halfLifeOption, {Name: "by", Is: fieldForm, Doc: byDoc}},
	Configure: func(o spec.Options, b plan.RecipeBuilder) plan.Recipe {
		keep := readKeep(o)
		halfLife := o["half_life"].DurationOrForever(time.Second)
		by := b.Field(o["by"], value.TextType, value.ListType)
		if o["by"] == nil {
			return plan.Recipe{Per: plan.PerSite, Make: func(t *model.Trainer, _ plan.Records) plan.Values {
				all := model.Hot(t, halfLife)
				return scoredLists(t, onlyKey, [][]model.Scored{all[:min(len(all), keep)]})
			}}
		}
		return plan.Recipe{Per: plan.PerGroup, Make: func(t *model.Trainer, catalogue plan.Records) plan.Values {
			names, lists := hotByGroup(t, halfLife, catalogue, by)
			for i, list := range lists {
				lists[i] = list[:min(len(list), keep)]
			}
			return scoredLists(t, names, lists)
		}}
	},
}

var hotGroups = plan.MethodKind{
	Name:    "hot_groups",
	Options: []spec.Option{keepOption, halfLifeOption, {Name: "by", Is: fieldForm, Doc: byDoc, Required: true}},
	Configure: func(o spec.Options, b plan.RecipeBuilder) plan.Recipe {
		keep := readKeep(o)
		halfLife := o["half_life"].DurationOrForever(time.Second)
		by := b.Field(o["by"], value.TextType, value.ListType)
		return plan.Recipe{Per: plan.PerSite, Make: func(t *model.Trainer, catalogue plan.Records) plan.Values {
			names, lists := hotByGroup(t, halfLife, catalogue, by)
			groups := make([]value.Entry, len(names))
			for i, list := range lists {
				groups[i].ID = names[i]
				for _, item := range list {
					groups[i].Score += float64(item.Score)
				}
			}
			slices.SortStableFunc(groups, func(a, b value.Entry) int { return cmp.Compare(b.Score, a.Score) })
			return listsOf(onlyKey, func(to []value.Entry, _ int) []value.Entry { return append(to, groups[:min(len(groups), keep)]...) })
		}}
	},
}

// hotByGroup groups the watched items by the value of a catalogue field. It returns the values, sorted, and the items
// of each value, hottest first.
func hotByGroup(t *model.Trainer, halfLife time.Duration, catalogue plan.Records, field int) (names []string, lists [][]model.Scored) {
	groups := map[string][]model.Scored{}
	for _, item := range model.Hot(t, halfLife) {
		record := catalogue[t.Items[item.Item]]
		if record == nil {
			continue
		}
		labels := []string{record.Field(field).Text}
		if list, ok := record.Field(field).Ref.(*value.List); ok {
			labels = list.IDs()
		}
		for _, label := range labels {
			groups[label] = append(groups[label], item)
		}
	}
	delete(groups, "")
	names = slices.Sorted(maps.Keys(groups))
	for _, name := range names {
		lists = append(lists, groups[name])
	}
	return names, lists
}
