package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/spec"
)

// preamble starts the page. A raw string cannot hold backticks, so it has ' in their place.
var preamble = strings.ReplaceAll(`# Reference

This page lists every key of a rule file. [Rules](rules.md) explains how the keys work together, with examples.
'recod schema --markdown' generates this page.

Each section is one kind of YAML map, and says which keys it goes under. Start at [Rule file](#rule-file), and follow the links
in the Value column. A key is optional unless its Default column says **required**.

Some maps have a short form, in which you write the value of one key in place of the whole map.
For example, 'sort: video.published' is short for 'sort: {by: video.published}'.

| Value | How to write it |
| --- | --- |
| flag | 'true' or 'false' |
| duration | a number and a unit: '50ms', '10s', '10m', '2h', '7d' |
| size | a number and a unit: '512MiB', '2GiB' |
| path | the path of a file; a relative path starts from the directory of the rule file |
| expression | an [expression](expressions.md), such as 'video.quality > 0.5' |
| field of a record | 'SOURCE.FIELD', such as 'video.genre' |
| list of X | '[X, X]'; a list with one element can be written as just 'X' |
| map of X | '{NAME: X, OTHER: X}', where you choose the names |
`, "'", "`")

// Markdown returns docs/reference.md: a section with a table of keys for each kind of map in a rule file.
func Markdown(root spec.Form) string {
	var r reference
	r.collect(root, "")
	var page strings.Builder
	page.WriteString(preamble)
	for _, s := range r.sections {
		s.write(&page)
	}
	return page.String()
}

// reference is the page's sections. The section of a map comes before the sections of the maps that it contains.
type reference struct{ sections []*section }

// section documents one kind of map.
type section struct {
	form   spec.Form
	usedIn []string // the keys whose values can hold this map, in Markdown
}

// collect adds a section for each kind of map in f that has none yet. key describes the key that holds f.
func (r *reference) collect(f spec.Form, key string) {
	for _, inner := range []*spec.Form{f.List, f.Map} {
		if inner != nil {
			r.collect(*inner, key)
		}
	}
	for _, alternative := range f.Alternatives {
		r.collect(alternative, key)
	}
	if f.Options == nil {
		return
	}
	if i := slices.IndexFunc(r.sections, func(s *section) bool { return s.form.Title == f.Title }); i >= 0 {
		r.sections[i].addUse(key)
		return
	}
	s := &section{form: f}
	s.addUse(key)
	r.sections = append(r.sections, s)
	for _, o := range f.Options {
		r.collect(o.Is, fmt.Sprintf("`%s` in %s", o.Name, link(f)))
	}
}

func (s *section) addUse(key string) {
	if key != "" && !slices.Contains(s.usedIn, key) {
		s.usedIn = append(s.usedIn, key)
	}
}

func (s *section) write(page *strings.Builder) {
	f := s.form
	fmt.Fprintf(page, "\n## %s%s\n\n", strings.ToUpper(f.Title[:1]), f.Title[1:])
	if s.usedIn == nil {
		page.WriteString("These are the top-level keys.")
	} else {
		fmt.Fprintf(page, "Goes under %s.", joinWithOr(s.usedIn))
	}
	if hasShortForm(f) {
		fmt.Fprintf(page, " Short form: write just the value of `%s`.", f.Options[0].Name)
	}
	page.WriteString("\n\n| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n")
	for _, o := range f.Options {
		fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", o.Name, describe(o.Is), describeDefault(o), o.Doc)
	}
}

func describeDefault(o spec.Option) string {
	switch {
	case o.Required:
		return "**required**"
	case o.Default != "":
		return "`" + o.Default + "`"
	}
	return ""
}

// describe returns the text of a form for the Value column.
func describe(f spec.Form) string {
	switch {
	case f.Options != nil:
		return link(f)
	case f.List != nil:
		return "list of " + describeElement(*f.List)
	case f.Map != nil:
		return "map of " + describeElement(*f.Map)
	case f.Anything:
		return "any value"
	case f.Choices != nil:
		var quoted []string
		for _, choice := range f.Choices {
			quoted = append(quoted, "`"+choice+"`")
		}
		return joinWithOr(quoted)
	case f.Alternatives != nil:
		var alternatives []string
		for _, alternative := range f.Alternatives {
			text := describe(alternative)
			if alternative.List != nil || alternative.Map != nil {
				text = "(" + text + ")" // otherwise "list of A or B" could be a list of either
			}
			alternatives = append(alternatives, text)
		}
		return joinWithOr(alternatives)
	}
	return cmp.Or(f.Scalar, "text")
}

// describeElement describes the elements of a list, or the values of a map.
func describeElement(f spec.Form) string {
	if len(f.Alternatives) > 1 {
		return "(" + describe(f) + ")"
	}
	return describe(f)
}

// link returns a link to the section of a map.
func link(f spec.Form) string { return fmt.Sprintf("[%s](#%s)", f.Title, anchor(f.Title)) }

// joinWithOr returns "a", "a or b", or "a, b or c".
func joinWithOr(words []string) string { return english.WordSeries(words, "or") }
