package spec

import "github.com/recod/recod/value"

// Form is what a value looks like. The JSON Schema and the reference are made from the forms of the
// options that the checker reads. The zero Form is text.
type Form struct {
	// Title heads the form's table in the reference. Forms with the same one are the same.
	Title string

	// One of the following says what it is.
	Scalar       string   // the name of a kind of single value
	Choices      []string // one of these words
	Options      []Option // a map with these keys
	List, Map    *Form    // of these, by any names
	Alternatives []Form
	Anything     bool

	// Short marks Options that can be written as the value of the first alone.
	Short bool
}

// The kinds of single value, besides text.
var (
	Expression = Form{Scalar: "expression"}
	Whole      = Form{Scalar: "whole number"}
	Number     = Form{Scalar: "number"}
	Flag       = Form{Scalar: "flag"}
	Duration   = Form{Scalar: "duration"}
	Size       = Form{Scalar: "size"}
	Path       = Form{Scalar: "path"}
	Name       = Form{Scalar: "name"}
)

// Anything is a value whose form depends on other rules.
var Anything = Form{Anything: true}

// OneOf is one of some words.
func OneOf(choices ...string) Form { return Form{Choices: choices} }

// OneOfTypes is what Node.Type reads.
func OneOfTypes(types ...value.Type) (f Form) {
	for _, t := range types {
		f.Choices = append(f.Choices, t.String())
	}
	return f
}

// ListOf is a list, or one element alone.
func ListOf(element Form) Form { return Form{List: &element} }

// MapOf is a map from names that users choose.
func MapOf(value Form) Form { return Form{Map: &value} }

// Object is what Node.Options reads.
func Object(title string, options []Option) Form { return Form{Title: title, Options: options} }

// ShortObject is what Node.ShortOptions reads.
func ShortObject(title string, options []Option) Form {
	return Form{Title: title, Options: options, Short: true}
}

// Either is any of several forms.
func Either(forms ...Form) Form { return Form{Alternatives: forms} }

// Chosen reads an option whose form has Choices. It returns "" for none, or a mistake.
func (n *Node) Chosen(thing string, form Form) string {
	if i := n.Choice(thing, form.Choices...); i >= 0 {
		return form.Choices[i]
	}
	return ""
}
