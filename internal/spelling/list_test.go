package spelling

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func texts(elements []Element) []string {
	all := []string{}
	for _, e := range elements {
		all = append(all, e.Text)
	}
	return all
}

func TestLists(t *testing.T) {
	for text, want := range map[string]string{
		`a|b, c`:                      "a + b, c",
		`(no genres listed)`:          "(no genres listed)",
		`(1995)`:                      "(1995)",
		`[a]|[b]`:                     "[a] + [b]",
		`[REC] and [REC 2]`:           "[REC] and [REC 2]",
		`[Children's, Up (2009)]`:     "Children's + Up (2009)",
		`[12 Monkeys]`:                "12 Monkeys",
		`['it''s', "\ud83d\ude00\/"]`: "it's + 😀/",
		`[ 1  2]`:                     "1 + 2",
		`(1, 2)`:                      "1 + 2",
		`{NA,None,EU}`:                "NA + None + EU",
		`c(1, NA)`:                    "1 + ",
		`[0:1]={a,b}`:                 "a + b",
		`WrappedArray(a, b)`:          "a + b",

		`Adult, Drama`:           `error: several separated by ","`,
		`Adult;Drama`:            `error: several separated by ";"`,
		`剧情 / 爱情`:                `error: several separated by " / "`,
		`[Adult|Drama]`:          `error: several separated by "|"`,
		`[0 1 2 ... 7 8 9]`:      "error: cut short",
		`[Adult, Drama, ...]`:    "error: cut short",
		`['Adult', 'Dra`:         "error: not a flat list",
		`[['a'], ['b']]`:         "error: not a flat list",
		`[('a', 0.9)]`:           "error: not a flat list",
		`{'Adult': 1}`:           "error: not a flat list",
		`[Row(item=1, score=2)]`: "error: not a flat list",
	} {
		elements, err := new(Lists).Parse(text)
		cause, refused := strings.CutPrefix(want, "error: ")
		if got := strings.Join(texts(elements), " + "); refused != (err != nil) || refused && !strings.Contains(err.Error(), cause) || !refused && got != want {
			t.Errorf("%s reads as %s, %v; want %s", text, got, err, want)
		}
	}
}

// FuzzLists checks that any text is read as sound text or refused, and that plain text with a | is split there.
func FuzzLists(f *testing.F) {
	for _, text := range []string{"a|b, c", `{"a b",NULL}`, "[np.str_('a'), b'\\xe8']", "array(['a'\n 'b'], dtype='<U1')", `c("a", NA)`, "1,5;2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		vector, _, _ := new(Lists).ParseVector(text)
		elements, err := new(Lists).Parse(text)
		if all := strings.Join(texts(slices.Concat(elements, vector)), " "); utf8.ValidString(text) && !utf8.ValidString(all) {
			t.Errorf("it reads as %q", all)
		}
		if strings.Contains(text, "|") && !strings.ContainsAny(text, "[{(") && (err != nil || len(elements) != strings.Count(text, "|")+1) {
			t.Errorf("it reads as %v, %v", elements, err)
		}
	})
}

// FuzzPrintedList checks that two values come back from each program's way of quoting them.
func FuzzPrintedList(f *testing.F) {
	f.Add(`it's "a", b`, `back\slash] ...`)
	f.Add("", "NULL")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		join := func(quote, separator string) string {
			escape := strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace
			return quote + escape(a) + quote + separator + quote + escape(b) + quote
		}
		asJSON, _ := json.Marshal([]string{a, b})
		for _, text := range []string{
			string(asJSON), "[" + join("'", "\n ") + "]", "(" + join("'", ", ") + ")", "{" + join(`"`, ",") + "}", "c(" + join(`"`, ", ") + ")",
		} {
			if elements, _, err := PrintedList(text); !slices.Equal(texts(elements), []string{a, b}) {
				t.Errorf("%s reads as %v, %v", text, elements, err)
			}
		}
	})
}
