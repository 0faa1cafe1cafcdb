package format

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

var (
	lists   = value.NewSchema(value.ListType, nil)
	texts   = value.NewSchema(value.TextType, nil)
	flags   = value.NewSchema(value.FlagType, nil)
	records = value.NewSchema(value.RecordType, []value.Field{
		{Name: "title", Type: value.TextType},
		{Name: "quality", Type: value.NumberType, Default: value.Value{Num: 0.5}},
		{Name: "free", Type: value.FlagType},
		{Name: "at", Type: value.TimeType},
		{Name: "tags", Type: value.ListType, Default: value.Zero(value.ListType)},
		{Name: "vector", Type: value.VectorType, Default: value.Zero(value.VectorType)},
	})
)

func named(name string) Format { return Format{Kind(slices.Index(Names, name)), ",", ":"} }

func describe(schema *value.Schema, cell *value.Cell, err error) string {
	var parts []string
	switch {
	case err != nil:
		return "error: " + err.Error()
	case cell.State == value.Absent:
		return "absent"
	case schema == lists:
		for _, e := range cell.List().Entries() {
			parts = append(parts, fmt.Sprintf("%s=%v", e.ID, e.Score))
		}
	case schema == records:
		for i, f := range schema.Fields {
			v := cell.Field(i).Go(f.Type)
			if at, ok := v.(time.Time); ok {
				v = at.UnixMilli()
			}
			parts = append(parts, fmt.Sprint(v))
		}
	default:
		return fmt.Sprint(cell.Value().Go(schema.Type))
	}
	return strings.Join(parts, " ")
}

func TestReadsWhatOtherProgramsWrite(t *testing.T) {
	for _, c := range []struct {
		format Format
		schema *value.Schema
		// For one of Redis's types, stored is members as name=value, with a ; between them.
		stored, want string
	}{
		{named("text"), lists, "b:0.5,a:9e-1,b:7", "b=0.5 a=0.9"},
		{named("text"), lists, " 007 , 7,007,追剧,\r\n", "007=1 7=0.5 追剧=0.3333333333333333"},
		{named("text"), lists, "", ""},
		{named("text"), lists, "tt:1:2", "tt:1=2"},
		{Format{Text, ";", ""}, lists, "tt:1;a,b", "tt:1=1 a,b=0.5"},
		{Format{Text, "\n", "\t"}, lists, "a b\t1\r\nc\t-2\n", "a b=1 c=-2"},
		{named("text"), lists, "a:1,b", `error: only one of "a" and "b" has a score`},
		{named("text"), lists, "a:NaN", `error: the score "NaN" of "a" is not a number`},
		{named("text"), lists, `["a","b"]`, "error: needs format: json"},
		{named("native"), lists, `["a","b"]`, "error: give the tier format: json or text"},
		{named("text"), lists, ":1", "error: an id is empty"},
		{named("text"), lists, strings.Repeat("a,", limit.ListEntries+1), "error: more than the limit"},
		{named("text"), texts, " u7", " u7"},
		{named("text"), texts, "\x01tu7", "error: it is binary"},
		{named("text"), texts, "caf\xe9", "error: not UTF-8"},
		{named("text"), flags, "Yes\n", "true"},
		{named("text"), flags, "maybe", `error: "maybe" is not a flag`},

		{named("json"), lists, `[{"id": "a", "score": 0.5, "why": 1}, ["b", "2"], [12345678901234567890, 3]]`, "a=0.5 b=2 12345678901234567890=3"},
		{named("json"), lists, `["007", 7.0, {"id": 8}]`, "007=1 7=0.5 8=0.3333333333333333"},
		{named("json"), lists, `[1.0E7, 1e+05, "7.0"]`, "10000000=1 100000=0.5 7.0=0.3333333333333333"},
		{named("json"), lists, `[7.1e+18]`, "error: may have lost digits"},
		{named("json"), texts, `9007199254740992.0`, "error: may have lost digits"},
		{named("json"), lists, "null\n", "absent"},
		{named("json"), lists, `[{"item": "a"}]`, `error: {"item":"a"} is not an id`},
		{named("json"), lists, `{"a": 1}`, `error: {"a":1} is not a list`},
		{named("json"), lists, `["a"] ["b"]`, "error: more follows"},
		{named("json"), lists, `["a"`, "error: unexpected EOF"},
		{named("json"), texts, "7", "7"},
		{named("json"), flags, "0", "false"},
		{named("json"), records, `{"title": "Up", "quality": null, "at": 1700000000, "tags": ["a", 1], "vector": [1, 0.5], "x": {}}`, "Up 0.5 false 1700000000000 [a 1] [1 0.5]"},
		{named("json"), records, `{"quality": "high"}`, `error: field quality: "high" is not a number`},
		{named("json"), records, `[]`, "error: [] is not a record"},

		{named("zset"), lists, "b=2;a=1", "b=2 a=1"},
		{named("zset"), lists, "b=+Inf;c=1;a=-Inf", "b=1.0715086071862673e+301 c=1 a=-1.0715086071862673e+301"},
		{named("zset"), lists, "b=NaN", "error: is not a number"},
		{named("list"), lists, "b;a;b", "b=1 a=0.5"},
		{named("set"), lists, "b;a", "a=1 b=0.5"},
		{named("hash"), lists, "c=1;a=1;b=3", "b=3 a=1 c=1"},
		{named("hash"), records, "title=Up;quality=;free=1;at=2023-11-14T22:13:20Z;tags=a|b;vector=1|2;x=y", "Up 0.5 true 1700000000000 [a b] [1 2]"},
	} {
		stored := store.Value{Bytes: []byte(c.stored)}
		for member := range strings.SplitSeq(c.stored, ";") {
			name, text, _ := strings.Cut(member, "=")
			stored.Members = append(stored.Members, store.Member{Name: name, Value: text})
		}
		cell, err := c.format.Decode(c.schema, stored)
		got := describe(c.schema, cell, err)
		if cause, fails := strings.CutPrefix(c.want, "error: "); got != c.want && (!fails || err == nil || !strings.Contains(got, cause)) {
			t.Errorf("%.80q as %s is %q, want %q", c.stored, c.format.Kind, got, c.want)
		}
	}
}

// Whatever is written reads back the same, or else is refused.
func TestRoundTrips(t *testing.T) {
	rng, refused := rand.New(rand.NewPCG(3, 3)), 0
	text := func() (text string) {
		for range 1 + rng.IntN(3) {
			text += string([]rune(`abcdef0123追"\:,;| `)[rng.IntN(18)])
		}
		return text
	}
	for range 1_000 {
		l := value.Heap.NewList(4)
		for score := rng.NormFloat64() * 1e6; l.Len() < 4; score -= rng.Float64() {
			l.Add(value.NewEntry(text(), score))
		}
		cells := map[*value.Schema]*value.Cell{
			lists: value.Heap.NewCell(value.Value{Ref: l}),
			texts: value.Heap.NewCell(value.Value{Text: text()}),
			flags: value.Heap.NewCell(value.OfFlag(rng.IntN(2) == 0)),
			records: value.Heap.NewCell([]value.Value{
				{Text: text()}, {Num: rng.Float64()}, value.OfFlag(true), {Num: float64(rng.Int64N(2e12))},
				{Ref: value.Heap.Unscored([]string{text(), text()})}, {Ref: []float64{rng.Float64(), -1e-9}},
			}...),
		}
		for _, f := range []Format{named("native"), named("json"), named("text"), {Text, ";;", "|"}, named("zset"), named("hash")} {
			for schema, cell := range cells {
				if !f.Kind.CanStore(schema.Type) {
					continue
				}
				stored, err := f.Encode(schema, cell)
				if err != nil && (f.Kind == Text || f.Kind == Hash) {
					refused++
					continue
				}
				back, err := f.Decode(schema, stored)
				if got, want := describe(schema, back, err), describe(schema, cell, nil); got != want {
					t.Fatalf("as %+v, %q came back as %q", f, want, got)
				}
			}
		}
	}
	if refused == 0 || refused > 2_000 {
		t.Errorf("%d values were refused", refused)
	}
}
