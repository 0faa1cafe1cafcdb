package expression

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var braces = strings.NewReplacer("{", "{{", "}", "}}")

// FuzzTemplate checks that a template's parts spell its text again, and that it knows the keys that it gives.
func FuzzTemplate(f *testing.F) {
	for _, text := range []string{
		"hot", "u_{params.uid}", "{params.n}/{params.n / 4}/{true}.", "{{{params.uid}}}", `x{params.missing ?? "}"}`,
		"视{`}`}频", `a{ {"a": "b"}.a }`, "{len(filter(hot, # in history))}",
	} {
		if _, problems := CompileTemplate(text, Options{Scope: smallWorld()}); problems != nil {
			f.Errorf("the seed %q is refused: %+v", text, problems)
		}
		f.Add(text)
	}
	for _, text := range []string{"视{`\\`}频", "{hot}", "{", "}{", "{}", `{{"a": 1}.a}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) { // as no rule file is
			return
		}
		w := smallWorld()
		template, problems := CompileTemplate(text, Options{Scope: w})
		if (template == nil) == (problems == nil) {
			t.Fatalf("got %+v with the problems %+v", template, problems)
		}
		for _, m := range problems {
			if m.Message == "" || m.Offset < 0 || m.Offset > utf8.RuneCountInString(text) {
				t.Errorf("a problem is empty, or outside the text: %+v", m)
			}
		}
		if template == nil {
			return
		}
		again := braces.Replace(template.Literals[0])
		for i, p := range template.Placeholders {
			again += "{" + p.Text + "}" + braces.Replace(template.Literals[i+1])
		}
		if again != text {
			t.Errorf("its parts spell %q", again)
		}
		result := w.machine().KeyParts(template, w, 1, OneRow)
		if keyPart := result.Texts[0]; keyPart != "" && result.ByRow == nil {
			if back, ok := template.KeyPartOf(template.Key(keyPart)); !ok || back != keyPart {
				t.Errorf("the key part %q comes back as %q, %v", keyPart, back, ok)
			}
		}
	})
}

// FuzzCanProduce compares the matching of keys with a regular expression.
func FuzzCanProduce(f *testing.F) {
	f.Add("v_", "/", "!", "v_a/b!")
	f.Add("", "", "", "ab")
	f.Add("a", "aa", "a", "aaaaa")
	f.Add("{", "视", "}", "{视视视}")
	f.Fuzz(func(t *testing.T, first, middle, last, key string) {
		template, _ := CompileTemplate(braces.Replace(first)+"{1}"+braces.Replace(middle)+"{2}"+braces.Replace(last), Options{Scope: smallWorld()})
		if !utf8.ValidString(first + "/" + middle + "/" + last + "/" + key) {
			return
		} else if template == nil {
			t.Fatal("it does not compile")
		}
		pattern := regexp.MustCompile(`(?s)^` + regexp.QuoteMeta(first) + ".+" + regexp.QuoteMeta(middle) + ".+" + regexp.QuoteMeta(last) + "$")
		if got, want := template.CanProduce(key), pattern.MatchString(key); got != want {
			t.Errorf("%s can spell %q: got %v", template.Text, key, got)
		}
	})
}
