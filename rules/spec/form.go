package spec

import "github.com/recod/recod/value"

// Form describes the shape of a value in a rule file. The JSON Schema and docs/reference.md are generated from the
// forms of the options. The zero Form is text.
type Form struct {
	// Title is the heading of the form's table in the reference. Forms with the same title must be identical.
	Title string

	// At most one of the fields in this group is set.
	Scalar       string   // a single value of this kind, such as "duration"
	Choices      []string // one of these words
	Options      []Option // a map with these keys
	List         *Form    // a list of values of this form
	Map          *Form    // a map from names that the user chooses to values of this form
	Alternatives []Form   // a value of any of these forms
	Anything     bool     // any value

	// Short marks a map of Options that can also be written as just the value of its first option.
	Short bool
}

// The forms of single values other than text.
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

// Anything is the form of a value whose shape depends on other rules.
var Anything = Form{Anything: true}

// OneOf returns the form of a value that must be one of the given words.
func OneOf(choices ...string) Form { return Form{Choices: choices} }

// OneOfTypes returns the form of a type's name, which Node.Type reads.
func OneOfTypes(types ...value.Type) (f Form) {
	for _, t := range types {
		f.Choices = append(f.Choices, t.String())
	}
	return f
}

// ListOf returns the form of a list. A list with one element can be written as just that element.
func ListOf(element Form) Form { return Form{List: &element} }

// MapOf returns the form of a map whose keys are names that the user chooses.
func MapOf(value Form) Form { return Form{Map: &value} }

// Object returns the form of a map with fixed keys, which Node.Options reads.
func Object(title string, options []Option) Form { return Form{Title: title, Options: options} }

// ShortObject returns the form of a map that also has a short form, which Node.ShortOptions reads.
func ShortObject(title string, options []Option) Form {
	return Form{Title: title, Options: options, Short: true}
}

// Either returns the form of a value that may have any of the given forms.
func Either(forms ...Form) Form { return Form{Alternatives: forms} }

// Chosen reads one of form.Choices. It returns "" if n is nil or invalid. thing names the value in the error message.
func (n *Node) Chosen(thing string, form Form) string {
	if i := n.Choice(thing, form.Choices...); i >= 0 {
		return form.Choices[i]
	}
	return ""
}
