package format

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// storedAs takes the lines of text, in pairs, for the members of a Redis type.
func storedAs(kind Kind, text string) (stored store.Value) {
	if !kind.IsCollection() {
		return store.Value{Bytes: []byte(text)}
	}
	for pair := range slices.Chunk(strings.Split(text+"\n", "\n"), 2) {
		if len(pair) == 2 && kind != List && kind != Set {
			stored.Members = append(stored.Members, store.Member{Name: pair[0], Value: pair[1]})
		} else if len(pair) == 2 {
			stored.Members = append(stored.Members, store.Member{Name: pair[0]})
		}
	}
	return stored
}

// FuzzDecode checks that a list which is read is sound, and that a value which is read in one
// format is either refused by another or comes back from it unchanged.
func FuzzDecode(f *testing.F) {
	for _, text := range []string{
		`"u7"`, "yes", "null", "a:0.9, b:c:5e-1,a:3", `[{"id": "a", "score": 0.9}, ["b", 1]]`, `["a", 7.0, "[1]"]`, "a\n1\nb\n2",
		`{"title": "Up", "quality": 1, "free": 1, "at": "31 Jan 2024 18:30", "tags": ["a"], "vector": [1, 2]}`,
		"title\nUp\nat\n1706725800\ntags\na|b\nvector\n1|2",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, schema := range []*value.Schema{lists, texts, flags, records} {
			for _, name := range Names[JSON:] {
				from := named(name)
				if !from.Kind.CanStore(schema.Type) {
					continue
				}
				cell, err := from.Decode(schema, storedAs(from.Kind, text))
				if err != nil || cell.State != value.Found {
					continue
				}
				if schema == lists {
					expectSound(t, cell.List())
				}
				if utf8.ValidString(text) { // as all is that recod writes
					expectRoundTrips(t, schema, cell)
				}
			}
		}
	})
}

func expectSound(t *testing.T, l *value.List) {
	for i, e := range l.Entries() {
		if e.ID == "" || !value.Finite(e.Score) || l.Find(e.ID, value.Hash(e.ID)) != i {
			t.Errorf("entry %d of %v is empty, repeated or not finite", i, l.Entries())
		}
	}
}

func expectRoundTrips(t *testing.T, schema *value.Schema, cell *value.Cell) {
	for _, to := range []Format{named("native"), named("json"), named("text"), {Text, "||", "=>"}, named("zset"), named("hash")} {
		if !to.Kind.CanStore(schema.Type) || to.Kind == Hash && schema == lists { // which it sorts
			continue
		}
		stored, err := to.Encode(schema, cell)
		if err != nil {
			continue
		}
		again, err := to.Decode(schema, stored)
		if got, want := unsigned(describe(schema, again, err)), unsigned(describe(schema, cell, nil)); got != want {
			t.Errorf("%q came back from %+v as %q", want, to, got)
		}
	}
}

// unsigned is for -0, which text spells as 0.
func unsigned(text string) string { return strings.ReplaceAll(text, "-0", "0") }
