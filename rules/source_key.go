package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// keySource is the kind of source that reads a key from its tiers. It is the only kind that is stored.
var keySource = sourceKind{
	options: []spec.Option{
		{Name: "key", Doc: "the key to read, which may have placeholders such as {params.uid}"},
		{Name: "fields", Is: spec.MapOf(spec.ShortObject("field", fieldOptions)), Doc: "the fields of a record"},
		{Name: "each", Is: spec.Expression, Doc: "a list; the source reads one key for each element, and merges the lists that it finds"},
		{Name: "weight", Is: spec.Expression, Doc: "for a source that has each: a number that multiplies the scores of each element's list"},
		{Name: "tiers", Doc: "the stores to read, nearest first"},
		{Name: "absent_ttl", Is: spec.Duration, Doc: "how long a cache remembers that a key does not exist"},
		{Name: "stale", Is: spec.Duration, Doc: "how long past its ttl a cached value may still be served"},
		{Name: "bloom", Is: spec.Name, Doc: "the name of a Bloom filter, which saves reading storage for keys that do not exist"},
		{Name: "timeout", Is: spec.Duration, Doc: "how long a request waits for the source"},
		{Name: "optional", Is: spec.Flag, Doc: "true lets a block list whose key has no placeholder be absent; it then counts as empty"},
		{Name: "build", Doc: "how recod build makes the source from a watch log"},
		halfLifeOption,
		counterKeepOption,
		{Name: "expires", Is: spec.Duration, Doc: "for a source that events write: how long after its last write a key is removed"},
	},
	declare: (*declaration).declareKey,
	compile: func(d *declaration, s scope, place string) []*plan.Expr {
		placeholders := d.compileKey(s, place)
		s.setTiers(d)
		s.setBloom(d)
		return placeholders
	},
}

// storedTypes are the types that a source with a `key` can have.
var storedTypes = []value.Type{value.TextType, value.FlagType, value.ListType, value.RecordType}

var fieldOptions = append(slices.Clip(spec.FieldOptions),
	spec.Option{Name: "required", Is: spec.Flag, Doc: "refuse to write a record in which the field is blank", Default: "false"},
	spec.Option{Name: "length", Is: spec.Whole, Doc: "for a vector: its length; a write of any other length is refused"},
	halfLifeOption)

// declareKey reads the source's type, and checks that its options suit that type.
func (d *declaration) declareKey() {
	o := d.options
	if o["key"] != nil && o["type"] == nil {
		d.name.ReportError(`"type" is missing`, "add type: text, flag, list or record")
	}
	if name, _ := o["type"].Scalar(); name == value.NumberType.String() || name == value.TimeType.String() {
		o["type"].ReportError(fmt.Sprintf("a source that reads a key cannot be a %s, but a field of a record can", name),
			fmt.Sprintf("write type: record and fields: {value: %s}, and read it as %s.value", name, d.Name))
		return
	}
	t := o["type"].Type(storedTypes...)
	if t == value.AnyType { // The type is missing or has an error.
		return
	}
	d.Schema = value.NewSchema(t, recordFields(o["fields"]))
	d.declareCounterList()
	if t != value.RecordType {
		o["fields"].ReportError("only a record has fields", "write type: record")
	} else if len(d.Schema.Fields) == 0 {
		o["type"].ReportError("a record needs fields", "add fields: {title: text}")
		d.Schema = nil
	}
	if t != value.ListType {
		o["each"].ReportError(`a source with "each" must be a list`, "write type: list")
	}
	if o["each"] == nil {
		o["weight"].ReportError(`"weight" applies only to a source with "each"`,
			"to weigh the whole list, give its recall entry a weight")
	}
}

func recordFields(n *spec.Node) (fields []value.Field) {
	for _, pair := range n.Pairs() {
		o := pair.Value.ShortOptions(fieldOptions...)
		field := o.Field(pair.Key)
		field.Required = o["required"].Flag()
		field.Length = o["length"].Int(1, limit.VectorLength)
		if field.Type != value.VectorType && field.Type != value.AnyType {
			o["length"].ReportError("only a vector has a length", "remove it")
		}
		declareCounterField(&field, o)
		fields = append(fields, field)
	}
	return fields
}

// compileKey sets the source's Key, and returns the expressions in the key's placeholders.
func (d *declaration) compileKey(s scope, place string) (placeholders []*plan.Expr) {
	n := d.options["key"]
	text, ok := n.Text()
	if !ok {
		return nil
	}
	if text == "" {
		n.ReportError("the key is empty", `write key: "prefix_{params.uid}"`)
	}
	var problems []expression.Problem
	d.Key, problems = expression.CompileTemplate(text, expression.Options{Scope: s, Place: place + ".key"})
	if d.Key == nil {
		reportExpressionErrors(n, problems)
		return nil
	}
	if len(d.Key.Placeholders) == 0 && strings.Contains(text, "{{") {
		n.WarnAt(0, "{{ is a literal brace, so this key is the same for every request", "a placeholder has single braces: {params.uid}")
	}
	for _, p := range d.Key.Placeholders {
		placeholders = append(placeholders, s.withSources(p))
	}
	if s.mode == forElements && !slices.ContainsFunc(placeholders, func(e *plan.Expr) bool { return e.PerRow }) {
		n.ReportError("the key is the same for every element of each", "put {each.id} in it")
	}
	return placeholders
}
