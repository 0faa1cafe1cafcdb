// Package schema describes rule files for editors and for people, from the forms of the options that
// the checker reads.
package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/recod/recod/rules/spec"
)

type object = map[string]any

// JSON returns a JSON Schema of draft 7, which is the one that editors know best. It allows all that the
// checker does: that reads every single value from its text, which a variable can supply.
func JSON(root spec.Form) []byte {
	definitions := object{}
	schema := object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "recod rules",
		"allOf": []object{of(root, definitions)}, "definitions": definitions,
	}
	text, _ := json.MarshalIndent(schema, "", "  ") // which is only maps, lists and text
	return text
}

var (
	anyScalar = []string{"string", "number", "boolean"}
	variable  = object{"type": "string", "pattern": `\$\{`}
	nothing   = object{"type": "null"}
)

func of(f spec.Form, definitions object) object {
	switch {
	case f.Options != nil:
		name := anchor(f.Title)
		if definitions[name] == nil {
			definitions[name] = ofOptions(f, definitions)
		}
		return object{"$ref": "#/definitions/" + name}
	case f.Choices != nil:
		return anyOf(object{"enum": f.Choices}, variable)
	case f.List != nil:
		element := of(*f.List, definitions)
		return anyOf(object{"type": "array", "items": element}, element, nothing)
	case f.Map != nil:
		return object{"type": []string{"object", "null"}, "additionalProperties": of(*f.Map, definitions)}
	case f.Alternatives != nil:
		var all []object
		for _, alternative := range f.Alternatives {
			all = append(all, of(alternative, definitions))
		}
		return anyOf(all...)
	case f.Anything:
		return object{}
	}
	return ofScalar(f.Scalar)
}

func ofScalar(kind string) object {
	switch kind {
	case spec.Whole.Scalar:
		return anyOf(object{"type": "integer"}, object{"type": "string", "pattern": `^\s*[-+]?\d+\s*$|\$\{`})
	case spec.Number.Scalar:
		return anyOf(object{"type": "number"}, object{"type": "string", "pattern": `\d|\$\{`})
	case spec.Flag.Scalar:
		return object{"type": []string{"boolean", "string", "integer"}}
	}
	return object{"type": anyScalar}
}

func ofOptions(f spec.Form, definitions object) object {
	properties := object{}
	required := []string{}
	for _, o := range f.Options {
		// Draft 7 ignores what stands beside a $ref.
		property := object{"description": o.Doc, "allOf": []object{of(o.Is, definitions)}}
		if o.Default != "" {
			property["default"] = typed(o.Default)
		}
		properties[o.Name] = property
		if o.Required {
			required = append(required, o.Name)
		}
	}
	long := object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	if len(required) == 0 {
		long["type"] = []string{"object", "null"}
	}
	if !hasShortForm(f) {
		return long
	}
	return anyOf(long, of(f.Options[0].Is, definitions))
}

func hasShortForm(f spec.Form) bool {
	return f.Short && !slices.ContainsFunc(f.Options[1:], func(o spec.Option) bool { return o.Required })
}

// typed returns a default as an editor should offer it: 20, and not "20".
func typed(text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}

func anyOf(all ...object) object { return object{"anyOf": all} }

func anchor(title string) string { return strings.ReplaceAll(strings.ToLower(title), " ", "-") }
