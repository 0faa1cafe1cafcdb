package schema

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/recod/recod/rules/spec"
)

const preamble = "# Reference\n\nEvery key of a rule file. This page is the output of `recod schema --markdown`; [Rules](rules.md) explains how the parts work\n" +
	"together. A list of one can be written without its brackets.\n"

// Markdown returns a table for each kind of map, with each before those that it holds.
func Markdown(root spec.Form) string {
	r := reference{written: map[string]bool{}}
	r.WriteString(preamble)
	r.tables(root)
	return r.String()
}

type reference struct {
	strings.Builder
	written map[string]bool
}

func (r *reference) tables(f spec.Form) {
	for _, inner := range []*spec.Form{f.List, f.Map} {
		if inner != nil {
			r.tables(*inner)
		}
	}
	for _, alternative := range f.Alternatives {
		r.tables(alternative)
	}
	if f.Options == nil || r.written[f.Title] {
		return
	}
	r.written[f.Title] = true
	fmt.Fprintf(r, "\n## %s%s\n\n", strings.ToUpper(f.Title[:1]), f.Title[1:])
	if hasShortForm(f) {
		fmt.Fprintf(r, "The value of `%s` can stand for the whole map.\n\n", f.Options[0].Name)
	}
	r.WriteString("| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n")
	for _, o := range f.Options {
		unless := ""
		if o.Required {
			unless = "required"
		} else if o.Default != "" {
			unless = "`" + o.Default + "`"
		}
		fmt.Fprintf(r, "| `%s` | %s | %s | %s |\n", o.Name, inWords(o.Is), unless, o.Doc)
	}
	for _, o := range f.Options {
		r.tables(o.Is)
	}
}

func inWords(f spec.Form) string {
	var words []string
	switch {
	case f.Options != nil:
		return fmt.Sprintf("[%s](#%s)", f.Title, anchor(f.Title))
	case f.List != nil:
		return "list of " + inWords(*f.List)
	case f.Map != nil:
		return "map of " + inWords(*f.Map)
	case f.Anything:
		return "any"
	case f.Choices != nil:
		return "`" + strings.Join(f.Choices, "`, `") + "`"
	}
	for _, alternative := range f.Alternatives {
		words = append(words, inWords(alternative))
	}
	return cmp.Or(strings.Join(words, " or "), f.Scalar, "text")
}
