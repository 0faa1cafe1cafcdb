package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
)

const guardedSources = `
params: {uid: text, age: number}
sources:
  hot: {type: list, key: hot}
  takedown: {type: list, key: takedown}
  legal: {type: list, key: legal, optional: true}
  blocked: {value: "concat(takedown, legal)"}
  profile: {type: record, key: "p_{params.uid}", fields: {kids: flag}}
  video: {type: record, key: "v_{item.id}", fields: {adult: flag, genres: list, channel: number, made: time}}
  lenient: {type: record, key: "v_{item.id}", fields: {adult: {type: flag, default: false}}}
  extra: {type: record, key: "x_{item.id}", fields: {quality: number}}
  is_adult: {value: video.adult}
  is_child: {value: profile.kids}
  banned: {type: flag, key: "ban_{video.channel}"}
  kids_blocks: {type: list, key: "kb_{params.uid}", when: profile.kids}
  for_kids: {value: "is_child ? ['adult'] : []"}
  unless_kid: {type: list, key: "kb_{params.uid}", when: not profile.kids}
  own: {type: record, key: "own_{params.uid}", fields: {blocked: list}}
  settings: {type: record, key: settings, fields: {blocked: list}}
  site_blocks: {value: settings.blocked}
`

// guardedData has a video of each sort. The one called gone has no record.
func guardedData() map[string][]byte {
	return map[string][]byte{
		"hot":         list("adult clean blank gone"),
		"takedown":    list("1234567"),
		"v_adult":     record("adult", true, "genres", []string{"Adult"}, "channel", 1234567.0),
		"v_clean":     record("adult", false, "genres", []string{"Drama"}, "channel", 7.0),
		"v_blank":     record("title", "Untitled"),
		"p_child":     record("kids", true),
		"p_parent":    record("kids", false),
		"ban_1234567": flag(),
	}
}

func guardedSite(t *testing.T, scene string) *site {
	return open(t, guardedSources+"scenes:\n  home:\n    timeout: 1m\n    recall: [hot]\n    "+strings.ReplaceAll(scene, "; ", "\n    "), guardedData())
}

func TestAConditionDropsWhatItCannotDecide(t *testing.T) {
	for _, c := range []struct{ condition, params, failing, want string }{
		{"not video.adult", "", "", "clean"},
		{"not video.adult", "", "v_clean", "| video"},
		{"not lenient.adult", "", "", "clean blank gone"},
		{"not lenient.adult", "", "v_clean", "blank gone | lenient"},
		{`"Adult" not in video.genres`, "", "", "clean blank"},
		{`none(video.genres, # == "Adult")`, "", "", "clean blank"},
		{"video.made < now()", "", "", ""},
		{"not found(video)", "", "", "gone"},
		{"not found(video)", "", "v_clean", "clean gone | video"},
		{"failed(video) or not video.adult", "", "v_adult", "adult clean | video"},
		{"not found(video) or not video.adult", "", "", "clean gone"},
		{"extra.quality > 0 or not video.adult", "", "", "clean"},
		{"not (extra.quality > 0 and video.adult)", "", "x_", "clean | extra"},
		{"not (profile.kids and video.adult)", "uid=parent", "", "adult clean blank gone"},
		{"not (profile.kids and video.adult)", "uid=child", "", "clean"},
		{"not (profile.kids and video.adult)", "uid=stranger", "", "clean"},
		{"not (profile.kids and video.adult)", "", "", "clean"},
		{"string(video.channel) not in takedown", "", "", "clean"},
		{"video.channel not in concat(takedown, legal)", "", "", "clean"},

		// A missing value stays missing in whatever is worked out from it.
		{"not is_adult", "", "", "clean"},
		{"not (is_child and is_adult)", "uid=stranger", "", "clean"},
		{"not (is_child and is_adult)", "uid=parent", "", "adult clean blank gone"},
		{"not banned", "", "", "clean"},
		{"item.id not in kids_blocks", "uid=stranger", "", ""},
		{"item.id not in kids_blocks", "uid=parent", "", "adult clean blank gone"},
	} {
		for _, form := range []string{"only: ['%s']", "steps: [filter: '%s']", "steps: [set: {ok: '%s'}, set: {again: item.ok}, filter: item.again]"} {
			scene := strings.Replace(form, "%s", c.condition, 1)
			t.Run(scene+" "+c.params+" "+c.failing, func(t *testing.T) {
				s := guardedSite(t, scene)
				s.main.failing = strings.Fields(c.failing)
				s.expect(c.want, strings.Fields(c.params)...)
				s.expect(c.want, strings.Fields(c.params)...) // from the cache
			})
		}
	}
}

func TestStepsAroundAFilter(t *testing.T) {
	const all = "adult clean blank gone"
	for _, c := range []struct{ steps, params, failing, want string }{
		{"{filter: not video.adult, on_error: keep}", "", "", "clean blank gone"},
		{"{filter: extra.quality > 0 and not video.adult, on_error: keep}", "", "x_", "clean blank gone | extra"},
		{"{filter: params.age > 3, on_error: keep}", "", "", all + " | filter"},

		{"{filter: not video.adult, when: profile.kids}", "uid=parent", "", all},
		{"{filter: not video.adult, when: profile.kids}", "uid=stranger", "", "clean"},
		{"{filter: not video.adult, when: is_child}", "uid=stranger", "", "clean"},
		{"{filter: not video.adult, when: profile.kids}", "uid=parent", "p_", "clean | profile"},
		{"{filter: not video.adult, when: params.age < 18}", "", "", "clean | filter"},
		{"{filter: not video.adult, when: profile.kids, on_error: keep}", "uid=child", "p_", all + " | profile"},

		{"{set: {bad: video.adult}, when: profile.kids}, {filter: not item.bad}", "uid=parent", "", all},
		{"{set: {bad: video.adult}, when: profile.kids}, {filter: not item.bad}", "uid=stranger", "", ""},
		{"{set: {bad: video.adult}, when: profile.kids}, {filter: not item.bad}", "uid=child", "p_", "| profile"},
		{"{set: {bad: video.adult}}, {set: {bad: 'false'}}, {filter: not item.bad}", "", "", all},

		{"{score: -video.channel}", "", "", "blank gone clean adult"},
		{"{set: {c: video.channel}}, {sort: {by: item.c, order: asc}}", "", "", "blank gone clean adult"},
	} {
		t.Run(c.steps+" "+c.params+" "+c.failing, func(t *testing.T) {
			s := guardedSite(t, "steps: ["+c.steps+"]")
			s.main.failing = strings.Fields(c.failing)
			s.expect(c.want, strings.Fields(c.params)...)
		})
	}
}

func TestDefaultsHoldInEveryScene(t *testing.T) {
	data := guardedData()
	data["takedown"], data["legal"] = list("clean"), list("blank")
	s := open(t, `
stores: {local: {size: 4MiB}}
defaults: {tiers: main, never: takedown, only: found(video)}`+guardedSources+`
scenes: {home: {timeout: 1m, recall: [hot], never: [legal], only: not lenient.adult or params.age != nil}}`, data)
	s.expect("")
	s.expect("adult", "age=30")
}

func TestALostBlockListIsAFailure(t *testing.T) {
	for scene, want := range map[string]string{
		"never: [takedown]":                       "error: takedown failed, and the scene cannot be served without it",
		"never: [blocked]":                        "error: blocked failed, and the scene cannot be served without it",
		"only: [item.id not in takedown]":         "| takedown",
		"steps: [filter: item.id not in blocked]": "| blocked takedown",
		"never: [site_blocks]":                    "error: site_blocks failed, and the scene cannot be served without it",
		"never: [legal]":                          "adult clean blank gone",
		"steps: [{filter: item.id not in takedown, on_error: keep}]": "adult clean blank gone",
		"fallback: [takedown]": "adult clean blank gone",
	} {
		t.Run(scene, func(t *testing.T) {
			s := guardedSite(t, scene)
			delete(s.main.data, "takedown")
			s.expect(want)
		})
	}
}

func TestNeverTakesNoMissingFlagForFalse(t *testing.T) {
	const all, refused = "adult clean blank gone", "error: %s failed, and the scene cannot be served without it"
	for _, c := range []struct{ never, uid, want string }{
		{"kids_blocks", "child", "clean blank gone"},
		{"kids_blocks", "parent", all},
		{"kids_blocks", "stranger", fmt.Sprintf(refused, "kids_blocks")},
		{"for_kids", "parent", all},
		{"for_kids", "stranger", fmt.Sprintf(refused, "is_child")},
		{`'profile.kids ? ["adult"] : []'`, "stranger", fmt.Sprintf(refused, `an expression in "never"`)},
		{`'found(profile) and not profile.kids ? [] : ["adult"]'`, "stranger", "clean blank gone"},
		{"unless_kid", "stranger", all}, // the list is read, so nothing slips past it
		{"own.blocked", "stranger", all},
	} {
		t.Run(c.never+" "+c.uid, func(t *testing.T) {
			s := guardedSite(t, "never: ["+c.never+"]")
			s.main.data["kb_child"] = list("adult")
			s.expect(c.want, "uid="+c.uid)
		})
	}
}

func TestUndecidedItemsAreCountedAndExplained(t *testing.T) {
	s := guardedSite(t, "only: [video.channel != 1]; steps: [{filter: extra.quality > 0, name: good}]")
	s.expect("")
	for name, want := range map[string]float64{"only": 2, "good": 2} {
		if got := s.metric("recod_undecided_items_total", name, "home"); got != want {
			t.Errorf("%s is counted as dropping %v items, want %v", name, got, want)
		}
	}
	s.main.failing = []string{"x_clean"}
	s.save(guardedSources + "scenes: {home: {timeout: 1m, recall: [hot], only: [not is_adult or video.channel > 0], steps: [filter: fresh.quality > 0]}}" +
		"\n---\nsources: {fresh: {type: record, key: 'x_{item.id}', fields: {quality: number}}}")
	if err := s.Reload(context.Background()); err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{
		"gone":  "as undecided, where is_adult is unknown (is_adult depends on a field that is missing) and video.channel is unknown (video is absent).",
		"blank": "video.channel is unknown (it is blank in the record).",
		"clean": "as undecided, where fresh.quality is unknown (fresh could not be read).",
	} {
		x, err := s.Explain(context.Background(), engine.Inquiry{Request: engine.Request{Scene: "home"}, Why: id})
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(x.Account.Why, want) {
			t.Errorf("got %q, want it to end with %q", x.Account.Why, want)
		}
	}
}
