package expression

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/value"
)

// Template is a compiled key template: literal text with placeholders, which are expressions in braces.
type Template struct {
	Text         string
	Literals     []string // the text before, between and after the placeholders; always one more than Placeholders
	Placeholders []*Program
}

// CompileTemplate compiles a key template. {{ and }} stand for literal braces.
func CompileTemplate(text string, o Options) (*Template, []Problem) {
	literals, placeholders, problems := splitTemplate(text)
	t := &Template{Text: text, Literals: literals}
	for _, p := range placeholders {
		program, inner := compilePlaceholder(p.text, o)
		for _, m := range inner {
			m.Offset += p.offset
			problems = append(problems, m)
		}
		t.Placeholders = append(t.Placeholders, program)
		o.Place += "+" // so that each placeholder draws its own random numbers
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return t, nil
}

// ForTier compiles a tier's own key: a template with the same key parts as t, but another prefix and suffix. text must
// contain either {key}, which stands for all of t, or exactly what t has from its first placeholder to its last.
func (t *Template) ForTier(text string) (*Template, []Problem) {
	literals, placeholders, problems := splitTemplate(text)
	if problems != nil {
		return nil, problems
	}
	other := &Template{Text: text, Literals: literals, Placeholders: t.Placeholders}
	last := len(t.Placeholders)
	if len(placeholders) == 1 && strings.TrimSpace(placeholders[0].text) == "key" {
		other.Literals = slices.Clone(t.Literals)
		other.Literals[0] = literals[0] + other.Literals[0]
		other.Literals[last] += literals[1]
		return other, nil
	}
	same := func(a placeholder, b *Program) bool { return strings.TrimSpace(a.text) == strings.TrimSpace(b.Text) }
	if !slices.EqualFunc(placeholders, t.Placeholders, same) || last > 0 && !slices.Equal(literals[1:last], t.Literals[1:last]) {
		return nil, []Problem{{
			Message: fmt.Sprintf("a tier's key can change only the prefix and suffix of the source's key %q", t.Text),
			Hint:    "keep the placeholders and the text between them, or write {key} for the source's whole key",
		}}
	}
	return other, nil
}

type placeholder struct {
	text   string
	offset int // in runes
}

func splitTemplate(text string) (literals []string, placeholders []placeholder, _ []Problem) {
	var literal []rune
	runes := []rune(text)
	for i := 0; i < len(runes); i++ {
		r := runes[i]
		switch {
		case r != '{' && r != '}':
			literal = append(literal, r)
		case i+1 < len(runes) && runes[i+1] == r:
			literal = append(literal, r)
			i++
		default:
			length := placeholderLength(runes[i:])
			if length < 0 {
				return nil, placeholders, []Problem{{
					Offset: i, Message: fmt.Sprintf("unmatched %c", r),
					Hint: fmt.Sprintf("write {EXPRESSION}, or %c%[1]c for a brace", r),
				}}
			}
			literals = append(literals, string(literal))
			placeholders = append(placeholders, placeholder{string(runes[i+1 : i+length-1]), i + 1})
			literal = nil
			i += length - 1
		}
	}
	return append(literals, string(literal)), placeholders, nil
}

// placeholderLength returns the length, with its braces, of the placeholder at the start of runes. It returns -1 if the
// braces do not match.
func placeholderLength(runes []rune) int {
	depth := 0
	quote := rune(0)
	for i := 0; i < len(runes) && depth >= 0; i++ {
		switch r := runes[i]; {
		case r == '\\' && (quote == '"' || quote == '\''): // backticks have no escapes
			i++
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'' || r == '`':
			quote = r
		case r == '{':
			depth++
		case r == '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func compilePlaceholder(text string, o Options) (*Program, []Problem) {
	o.InferList = true
	p, problems := Compile(text, o)
	if p != nil && slices.Contains([]value.Type{value.ListType, value.VectorType, value.TimeType}, p.Type) {
		return nil, []Problem{{
			Message: fmt.Sprintf("a placeholder cannot hold a %s", p.Type),
			Hint:    `use text or a number; to read one key per id, give the source an "each"`,
		}}
	}
	return p, problems
}

// Key returns the whole key for a key part, which is the text from the first placeholder to the last. A template with
// no placeholder ignores keyPart.
func (t *Template) Key(keyPart string) string {
	if len(t.Placeholders) == 0 {
		return t.Literals[0]
	}
	return t.Literals[0] + keyPart + t.Literals[len(t.Placeholders)]
}

// KeyPart returns the key part that results when the placeholders have the given texts, in order.
func (t *Template) KeyPart(texts []string) string {
	var keyPart strings.Builder
	for i, text := range texts {
		if i > 0 {
			keyPart.WriteString(t.Literals[i])
		}
		keyPart.WriteString(text)
	}
	return keyPart.String()
}

// KeyPartOf is the inverse of Key. ok is false if the template cannot produce key.
func (t *Template) KeyPartOf(key string) (keyPart string, ok bool) {
	ok = t.CanProduce(key)
	if !ok || len(t.Placeholders) == 0 {
		return key, ok
	}
	return key[len(t.Literals[0]) : len(key)-len(t.Literals[len(t.Placeholders)])], true
}

// Overlaps reports whether the two templates might produce the same key.
func (t *Template) Overlaps(other *Template) bool {
	x, y := t.Literals, other.Literals
	if len(x) == 1 {
		return other.CanProduce(x[0])
	}
	if len(y) == 1 {
		return t.CanProduce(y[0])
	}
	// Placeholders can supply any middle, so only the ends tell two templates apart.
	xEnd := x[len(x)-1]
	yEnd := y[len(y)-1]
	return (strings.HasPrefix(x[0], y[0]) || strings.HasPrefix(y[0], x[0])) &&
		(strings.HasSuffix(xEnd, yEnd) || strings.HasSuffix(yEnd, xEnd))
}

// CanProduce reports whether the template can produce key, with text that is not empty in each placeholder.
func (t *Template) CanProduce(key string) bool {
	last := len(t.Placeholders)
	rest, ok := strings.CutPrefix(key, t.Literals[0])
	if last == 0 {
		return ok && rest == ""
	}
	for _, literal := range t.Literals[1:last] {
		ok = ok && rest != ""
		if ok {
			_, rest, ok = strings.Cut(rest[1:], literal)
		}
	}
	return ok && len(rest) > len(t.Literals[last]) && strings.HasSuffix(rest, t.Literals[last])
}
