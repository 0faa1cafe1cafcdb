package kind

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// Option declares one key that rule files may give to a kind. `recod check` and `recod schema` follow it.
type Option struct {
	Name string
	Type Type
	// Doc is one line, which editors and `recod schema --markdown` show.
	Doc string
	// Default is the value of an option that is left out, as a rule file would write it.
	Default  string
	Required bool
	// Secret marks a store's option that only grants access, such as a password. A change to any other option
	// counts as a move to other data, so the caches in front of the store start empty.
	Secret bool
}

// Type is the type of an option's value.
type Type int

// The types of option. Read a Text option with [Options.Text], and so on. Read ItemText and ItemNumber from each [Item].
const (
	Text Type = iota
	Number
	Flag
	Duration
	// Path is a path, which rule files give relative to themselves. Only a store can have one.
	Path
	// File is the path of a file that recod reads for the kind. A change to the file reloads the rules.
	File
	// ItemText is an expression that a step reads for each item, with [Item.Text].
	ItemText
	// ItemNumber is an expression that a step reads for each item, with [Item.Number].
	ItemNumber
)

func (t Type) perItem() bool { return t == ItemText || t == ItemNumber }

var forms = map[Type]spec.Form{
	Text: {}, Number: spec.Number, Flag: spec.Flag, Duration: spec.Duration, Path: spec.Path, File: spec.Path,
	ItemText: spec.Expression, ItemNumber: spec.Expression,
}

// A draft can name only the files that the running rules have loaded in the same format. Stores have a format of
// their own, so that a draft's step cannot read a store's file of credentials.
var (
	stepFile  = resource.Format{Name: "step bytes", MaxBytes: limit.OptionFileBytes, Parse: unparsed}
	storeFile = resource.Format{Name: "store bytes", MaxBytes: limit.OptionFileBytes, Parse: unparsed, PerNode: true}
)

func unparsed(data []byte) (any, error) { return data, nil }

// specsOf checks a kind's options, and returns them as the rule checker needs them.
func specsOf(options []Option, taken map[string]bool) (specs []spec.Option, _ error) {
	for _, o := range options {
		if err := checkName(o.Name, taken); err != nil {
			return nil, fmt.Errorf("an option: %w", err)
		}
		form, known := forms[o.Type]
		if !known {
			return nil, fmt.Errorf("the option %s has an unknown type", o.Name)
		}
		specs = append(specs, spec.Option{Name: o.Name, Is: form, Doc: o.Doc, Default: o.Default, Required: o.Required})
	}
	return specs, nil
}

// Options holds the checked values of a kind's options. An option that was left out and has no default
// reads as the zero value. Reading an option that was not declared with that type panics.
type Options struct{ values map[string]any }

// readOptions reads all but the per-item options. It reports bad values at their nodes.
func readOptions(declared []Option, nodes spec.Options, fileFormat resource.Format) Options {
	values := map[string]any{}
	for _, o := range declared {
		n := nodes[o.Name]
		switch o.Type {
		case Text:
			values[o.Name], _ = n.Text()
		case Number:
			values[o.Name] = n.Number()
		case Flag:
			values[o.Name] = n.Flag()
		case Duration:
			values[o.Name] = n.Duration(0)
		case Path:
			values[o.Name] = absolute(n.Path())
		case File:
			values[o.Name], _ = n.File(fileFormat)
		}
	}
	return Options{values}
}

// Text returns the value of a [Text] option.
func (o Options) Text(name string) string { return lookUp[string](o.values, name, "Text") }

// Number returns the value of a [Number] option, which is finite.
func (o Options) Number(name string) float64 { return lookUp[float64](o.values, name, "Number") }

// Flag returns the value of a [Flag] option.
func (o Options) Flag(name string) bool { return lookUp[bool](o.values, name, "Flag") }

// Duration returns the value of a [Duration] option, which is not negative.
func (o Options) Duration(name string) time.Duration {
	return lookUp[time.Duration](o.values, name, "Duration")
}

// path tells the value of a Path option from that of a Text option.
type path string

// absolute makes a path independent of where recod is run from, since the path is part of a store's identity.
func absolute(name string) path {
	full, err := filepath.Abs(name)
	if name == "" || err != nil {
		return path(name)
	}
	return path(full)
}

// Path returns the value of a [Path] option as an absolute path.
func (o Options) Path(name string) string { return string(lookUp[path](o.values, name, "Path")) }

// File returns the contents of the file that a [File] option names. The caller must not change them.
func (o Options) File(name string) []byte {
	data, _ := lookUp[resource.File](o.values, name, "File").Value.([]byte)
	return data
}

func lookUp[T any](values map[string]any, name, typeName string) T {
	v, ok := values[name].(T)
	if !ok {
		panic(fmt.Sprintf("the kind has no option %q of type %s", name, typeName))
	}
	return v
}

// identity returns text that is the same for two Options only if they agree on each of the given options. Bloom filters
// store a hash of this text, so its format must never change.
func (o Options) identity(options []Option) string {
	values := map[string]string{}
	for _, option := range options {
		v := o.values[option.Name]
		if file, isFile := v.(resource.File); isFile {
			v = file.Digest
		}
		values[option.Name] = fmt.Sprint(v)
	}
	return fmt.Sprintf("%q", values) // fmt sorts a map's keys.
}
