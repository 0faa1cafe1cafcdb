package methods

import (
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

var nextEpisode = plan.MethodKind{
	Name: "next_episode",
	Options: []spec.Option{
		keepOption,
		{
			Name: "series", Is: fieldForm, Required: true,
			Doc: "the catalogue's text field that names the series, such as video.series; it is empty for an item that is in no series",
		},
		{
			Name: "episode", Is: fieldForm, Required: true,
			Doc: "the catalogue's number field that orders the episodes, such as video.episode; items with the same numbers are one episode",
		},
		{Name: "season", Is: fieldForm, Doc: "the catalogue's number field that holds the season; episodes are ordered by season first"},
		{Name: "window", Is: spec.Duration, Doc: "how long a series stays in progress after a watch, or forever", Default: "forever"},
	},
	Configure: func(o spec.Options, b plan.RecipeBuilder) plan.Recipe {
		series := b.Field(o["series"], value.TextType)
		number := b.Field(o["episode"], value.NumberType)
		season := b.Field(o["season"], value.NumberType)
		keep := readKeep(o)
		window := o["window"].DurationOrForever(time.Second)
		return plan.Recipe{Per: plan.PerUser, AllRecords: true, Make: func(t *model.Trainer, catalogue plan.Records) plan.Values {
			var episodes []model.Episode
			for id, record := range catalogue {
				e := model.Episode{ID: id, Series: record.Field(series).Text, Number: record.Field(number).Num}
				if season >= 0 {
					e.Season = record.Field(season).Num
				}
				if e.Series != "" {
					episodes = append(episodes, e)
				}
			}
			lists := model.Following(t, episodes, window, keep)
			return listsOf(t.Users, func(to []value.Entry, user int) []value.Entry {
				return append(to, value.Heap.Unscored(lists[user]).Entries()...)
			})
		}}
	},
}
