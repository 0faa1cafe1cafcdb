// Package schema describes rule files for editors, as a JSON Schema, and for people, as Markdown. Both are generated
// from the same option specs that the rule compiler reads.
package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/recod/recod/rules/spec"
)

type object = map[string]any

// JSON returns a JSON Schema for rule files. It uses draft 7, which editors support best.
//
// The schema accepts everything that `recod check` accepts. recod parses every single value from its text, which may
// come from an environment variable, so the schema also allows a string where a number or a flag is needed.
func JSON(root spec.Form) []byte {
	definitions := object{}
	schema := object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "recod rules",
		"allOf": []object{schemaOf(root, definitions)}, "definitions": definitions,
	}
	text, _ := json.MarshalIndent(schema, "", "  ") // cannot fail: the schema holds only maps, lists and text
	return text
}

var (
	anyScalar = []string{"string", "number", "boolean"}
	variable  = object{"type": "string", "pattern": `\$\{`}
	nothing   = object{"type": "null"}
)

// schemaOf returns the schema of a form. The schemas of maps with fixed keys go into definitions, and are referred to
// by name.
func schemaOf(f spec.Form, definitions object) object {
	switch {
	case f.Options != nil:
		name := anchor(f.Title)
		if definitions[name] == nil {
			definitions[name] = optionsSchema(f, definitions)
		}
		return object{"$ref": "#/definitions/" + name}
	case f.Choices != nil:
		return anyOf(object{"enum": f.Choices}, variable)
	case f.List != nil:
		element := schemaOf(*f.List, definitions)
		return anyOf(object{"type": "array", "items": element}, element, nothing)
	case f.Map != nil:
		return object{"type": []string{"object", "null"}, "additionalProperties": schemaOf(*f.Map, definitions)}
	case f.Alternatives != nil:
		var all []object
		for _, alternative := range f.Alternatives {
			all = append(all, schemaOf(alternative, definitions))
		}
		return anyOf(all...)
	case f.Anything:
		return object{}
	}
	return scalarSchema(f.Scalar)
}

func scalarSchema(kind string) object {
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

func optionsSchema(f spec.Form, definitions object) object {
	properties := object{}
	required := []string{}
	for _, o := range f.Options {
		// The allOf is needed because draft 7 ignores any keyword beside a $ref.
		property := object{"description": o.Doc, "allOf": []object{schemaOf(o.Is, definitions)}}
		if o.Default != "" {
			property["default"] = typedDefault(o.Default)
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
	return anyOf(long, schemaOf(f.Options[0].Is, definitions))
}

// hasShortForm reports whether the value of f's first option is valid in place of the whole map.
func hasShortForm(f spec.Form) bool {
	return f.Short && !slices.ContainsFunc(f.Options[1:], func(o spec.Option) bool { return o.Required })
}

// typedDefault returns a default as an editor should offer it: 20, and not "20".
func typedDefault(text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}

func anyOf(all ...object) object { return object{"anyOf": all} }

// anchor returns the Markdown anchor of a title, which is also the name of its definition in the JSON Schema.
func anchor(title string) string { return strings.ReplaceAll(strings.ToLower(title), " ", "-") }
