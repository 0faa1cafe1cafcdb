package rules_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/recod/recod/rules"
)

// searching declares a search of video.vec with further options, and then other sources.
func searching(options string, others ...string) string {
	return source("{nearest: video.vec, to: hot, "+options+"}") + "\n  " + strings.Join(others, "\n  ")
}

func contentOf(options string, others ...string) string {
	return source(`{type: record, key: "c_{item.id}", fields: {vec: vector}, build: {method: content_vectors, `+options+"}}") +
		"\n  " + strings.Join(others, "\n  ")
}

// Each case has exactly one mistake, at the §, whose message and hint contain the given texts.
func TestEachMistakeAboutVectorsIsReportedOnceAtItsPlace(t *testing.T) {
	const other = `r: {type: record, key: "r_{item.id}", fields: {name: text, vec: vector}`
	const personal = `r: {type: record, key: "r_{params.uid}_{item.id}", fields: {name: text, vec: vector}}`
	for _, c := range []struct{ text, message, hint string }{
		{"sources:\n  §s: {nearest: video.vec}", `"to" is missing`, "take(history, 5)"},
		{source("{nearest: §video, to: hot}"), "not a field of a record", "video.vector"},
		{source("{nearest: video.§vek, to: hot}"), `has no "vek"`, `"vec"`},
		{source("{nearest: §video.genre, to: hot}"), "video.genre is of type text", "a field of type vector"},
		{source("{nearest: §video.vec ?? video.vec, to: hot}"), "not an expression", "video.vector"},
		{source("{nearest: §r.vec, to: hot}\n  " + personal), "{item.id} as its only placeholder", "v_{item.id}"},
		{source("{nearest: §r.vec, to: hot}\n  " + other + ", when: dirty}"), "has a when", "a second source"},
		{remote + source("{nearest: §r.vec, to: hot}\n  "+other+", tiers: [m]}"), "the keys of the store m cannot be listed", "Redis"},
		{source("{nearest: video.vec, to: §params.n}"), "a vector, an id or a list of ids is needed", "string(X)"},
		{source("{nearest: video.vec, to: §item.id}"), "item is per item", ""},
		{source("{nearest: video.vec, to: §video.vec}"), "video is per item", ""},
		{searching("type: §text"), "text", "list"},
		{searching("by: §cosin"), "cosin", "cosine"},
		{searching("take: §0"), "from 1 to 10000", ""},
		{searching("refresh: §1ms"), "10ms or more", ""},
		{searching("max_age: §1ms"), "1s or more", ""},
		{searching("when: §video.quality > 1"), "cannot be per item", "move the condition to where"},
		{searching("where: §video.genre"), "where a flag is needed", ""},
		{searching("where: item.§score > 1"), "cannot use item.score", ""},
		{searching(`where: §item.source == "hot"`), "has no value before the search", "item.id"},
		{searching(`where: §r.name == ""`, personal), "a search cannot use r", "filter step"},
		{searching("where: §good", "good: {value: video.quality > 1}"), "a search cannot use good", "filter step"},
		{searching("where: §len(video.vec) > 0"), "where cannot read", "left out anyway"},
		{searching("where: §r.plays > 1", `r: {type: record, key: "r_{item.id}", fields: {plays: {type: number, half_life: 1d}}}`), "is a counter", "filter step"},
		{searching("key: §k"), `does not take "key"`, "remove one"},
		{source("{type: list, key: k, to: §hot}"), `does not take "to"`, "remove one"},
		{searching("") + "\n" + test("failing: [§s], expect: {ids: []}"), "s searches video", "name video"},

		{contentOf("from: §[]"), "need a field", "[video.title]"},
		{contentOf("from: [§genre]"), "not a field of a record", "video.genre"},
		{contentOf("from: [§video.quality]"), "video.quality is of type number", "text or list"},
		{contentOf("from: [video.genre, §r.name]", other+"}"), "a different source, video", "from one source"},
		{contentOf("from: {video.genre: §0}"), "from 0.001 to 1000", ""},
		{contentOf("from: [video.genre], length: §4"), "from 8 to 4096", ""},
		{source(`{type: record, key: "c_{item.id}", fields: {vec: vector}, build: §content_vectors}`), `"from" is missing`, "video.title"},
		{source(`{type: list, key: "c_{item.id}", build: §{method: content_vectors, from: [video.genre]}}`), "just one field, a vector", "type: record"},
		{source(`{type: record, key: "c_{item.id}", fields: {vec: {type: vector, length: 64}}, build: §{method: content_vectors, from: [video.genre]}}`), "vectors of 128 numbers", "remove the field's length"},
		{"params: {near: {type: vector, personal: §true}}", "only a text or a number", "remove personal"},
	} {
		before, after, _ := strings.Cut(c.text, "§")
		_, _, err := load(base, before+after)
		problems, _ := errors.AsType[rules.Problems](err)
		if len(problems) != 1 {
			t.Errorf("%s\nhas %d mistakes:\n%v", c.text, len(problems), err)
			continue
		}
		lines := strings.Split(before, "\n")
		column := utf8.RuneCountInString(lines[len(lines)-1]) + 1
		p := problems[0]
		if p.Line != len(lines) || p.Column != column || !strings.Contains(p.Message, c.message) || !strings.Contains(p.Hint, c.hint) {
			t.Errorf("%s\ngives %v\nwant %d:%d, %q and %q", c.text, p, len(lines), column, c.message, c.hint)
		}
	}
}
