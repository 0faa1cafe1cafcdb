package model

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func titled(title string) []Content { return []Content{{Terms: Words(title), Weight: 1}} }

func vocabularyOf(length int, titles ...string) Vocabulary {
	var items [][]Content
	for _, title := range titles {
		items = append(items, titled(title))
	}
	return CountTerms(length, []ContentField{{Name: "title", Weight: 1}}, slices.Values(items))
}

func TestATextIsSplitIntoTermsByItsScript(t *testing.T) {
	for text, want := range map[string]string{
		"The Good, the Bad (1966)": "1966 bad good the",
		"ＴＯＹ　Ｓｔｏｒｙ":                "story toy",
		"Action|Sci-Fi":            "action fi sci",
		"流浪地球2":                    "2 地 地球 流 流浪 浪 浪地 球",
		"你好，世界":                    "世 世界 你 你好 好 界",
		"... !":                    "",
	} {
		if got := strings.Join(Words(text), " "); got != want {
			t.Errorf("%s has the terms %q, want %q", text, got, want)
		}
	}
}

func TestARareWordCountsForMoreThanACommonOne(t *testing.T) {
	v := vocabularyOf(1024, slices.Repeat([]string{"the"}, 100)...)
	query := v.Vector(titled("the matrix"))
	rare := floats.Dot(query, v.Vector(titled("matrix reloaded")))
	common := floats.Dot(query, v.Vector(titled("the godfather")))
	if rare < 0.6 || math.Abs(common) > 0.15 {
		t.Errorf("sharing a rare word gives a cosine of %.2f, and a common one %.2f", rare, common)
	}
}

func TestAVocabularyKeepsOnlyTheCommonestTerms(t *testing.T) {
	titles := []string{"once"}
	for i := range 2 * (mostTerms + 5) {
		titles = append(titles, fmt.Sprint("the ", i/2))
	}
	v := vocabularyOf(8, titles...)
	if len(v.Counts) != mostTerms || v.Counts["the"] != len(titles)-1 || v.Counts["once"] != 0 {
		t.Errorf("%d terms are kept, and the commonest has the count %d", len(v.Counts), v.Counts["the"])
	}
}

// This vocabulary is in format 1, which must be read for good.
const vocabularyText = `{"version":1,"length":16,"fields":[{"name":"title","weight":1}],"items":3,"counts":{"toy":2}}`

func TestAVocabularyIsWrittenAndReadInFormat1(t *testing.T) {
	want := vocabularyOf(16, "Toy Story", "Toy Soldiers", "Heat")
	if text, err := json.Marshal(want); string(text) != vocabularyText {
		t.Errorf("it is written as %s, %v", text, err)
	}
	if got, err := ParseVocabulary([]byte(vocabularyText)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
}

// New vectors are compared with those that an earlier recod has stored.
func TestTheDirectionOfATermNeverChanges(t *testing.T) {
	var signs strings.Builder
	for _, number := range (Vocabulary{Length: 72}).Vector(titled("toy")) {
		signs.WriteString(fmt.Sprintf("%+f", number)[:1])
	}
	if signs.String() != "++++-++++++-+--+++-----++++++---+-+-+--+--++++-+--++--+++++-+-----+++---" {
		t.Errorf("the signs are %s", &signs)
	}
}

func TestAVocabularyThatCannotBeUsedSaysWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		`{"counts":[],"version":2}`: "is in format 2, and this recod reads format 1: use a newer recod",
		vocabularyText[:20]:         "`recod build` makes it again",
		`{"version":1,"length":8}`:  "`recod build` makes it again",
		`{"version":1,"length":8,"fields":[{"name":"title","weight":1e308}]}`: "`recod build` makes it again",
		`{"version":1,"length":0}`: "`recod build` makes it again",
	} {
		if _, err := ParseVocabulary([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

// A vocabulary that is accepted gives vectors whose norm is 1.
func FuzzVocabulary(f *testing.F) {
	f.Add(vocabularyText, "Toy Story 流浪地球")
	f.Add(`{"version":1,"length":8,"fields":[{"name":"title","weight":1}],"items":9223372036854775807}`, "toy")
	f.Add(`{"version":1,"length":8,"fields":[{"name":"title","weight":1}],"items":1,"counts":{"toy":9223372036854775807}}`, "toy")
	f.Add(`{"version":1,"length":8,"fields":[{"name":"title","weight":1}],"counts":{"toy":-1}}`, "toy \xff")
	f.Fuzz(func(t *testing.T, stored, title string) {
		v, err := ParseVocabulary([]byte(stored))
		if err != nil {
			return
		}
		vector := v.Vector(titled(title))
		if vector != nil && (len(vector) != v.Length || !(math.Abs(floats.Norm(vector, 2)-1) < 1e-9)) {
			t.Errorf("the vector is %v", vector)
		}
	})
}
