package expression

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/internal/value"
)

var errNotLabel = errors.New("a key can hold only text, numbers and flags")

// Template is a key with expressions in braces.
type Template struct {
	Text         string
	Literals     []string // one more than Placeholders, which stand between them
	Placeholders []*Program
}

// CompileTemplate compiles a key. A doubled brace is a brace.
func CompileTemplate(text string, o Options) (*Template, []Mistake) {
	t := &Template{Text: text}
	var mistakes []Mistake
	var literal []rune
	for runes, i := []rune(text), 0; i < len(runes); i++ {
		r := runes[i]
		switch {
		case r != '{' && r != '}':
			literal = append(literal, r)
		case i+1 < len(runes) && runes[i+1] == r:
			literal, i = append(literal, r), i+1
		default:
			length := placeholderLength(runes[i:])
			if length < 0 {
				return nil, append(mistakes, Mistake{
					Offset: i, Message: fmt.Sprintf("this %c has no partner", r),
					Hint: fmt.Sprintf("write {EXPRESSION}, or %c%[1]c for a brace", r),
				})
			}
			program, inner := compilePlaceholder(string(runes[i+1:i+length-1]), o)
			for _, m := range inner {
				m.Offset += i + 1
				mistakes = append(mistakes, m)
			}
			t.Literals, t.Placeholders = append(t.Literals, string(literal)), append(t.Placeholders, program)
			literal, i, o.Place = nil, i+length-1, o.Place+"+"
		}
	}
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	t.Literals = append(t.Literals, string(literal))
	return t, nil
}

// placeholderLength returns the length of the braces that runes start with, or -1.
func placeholderLength(runes []rune) int {
	depth, quote := 0, rune(0)
	for i := 0; i < len(runes) && depth >= 0; i++ {
		switch r := runes[i]; {
		case quote != 0 && r == '\\':
			i++
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'' || r == '`':
			quote = r
		case r == '{':
			depth++
		case r == '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func compilePlaceholder(text string, o Options) (*Program, []Mistake) {
	o.InferList = true
	p, mistakes := Compile(text, o)
	if p != nil && slices.Contains([]value.Type{value.ListType, value.VectorType, value.TimeType}, p.Type) {
		return nil, []Mistake{{
			Message: fmt.Sprintf("a key cannot hold a %s", p.Type),
			Hint:    `use text or a number; to read one key per id, give the source an "each"`,
		}}
	}
	return p, mistakes
}

// Key returns the key with a filling: the text from its first placeholder to its last. One that has
// no placeholder needs none.
func (t *Template) Key(filling string) string {
	if len(t.Placeholders) == 0 {
		return t.Literals[0]
	}
	return t.Literals[0] + filling + t.Literals[len(t.Placeholders)]
}

// Filling returns the filling that has one of the texts in each placeholder.
func (t *Template) Filling(texts []string) string {
	var filling strings.Builder
	for i, text := range texts {
		if i > 0 {
			filling.WriteString(t.Literals[i])
		}
		filling.WriteString(text)
	}
	return filling.String()
}

// CanSpell reports whether some text, not empty, in each placeholder gives key.
func (t *Template) CanSpell(key string) bool {
	last := len(t.Placeholders)
	rest, ok := strings.CutPrefix(key, t.Literals[0])
	if last == 0 {
		return ok && rest == ""
	}
	for _, literal := range t.Literals[1:last] {
		if ok = ok && rest != ""; ok {
			_, rest, ok = strings.Cut(rest[1:], literal)
		}
	}
	return ok && len(rest) > len(t.Literals[last]) && strings.HasSuffix(rest, t.Literals[last])
}

// Fillings evaluates t at the given rows, short of its fixed ends, which Key adds. Most keys have
// one placeholder, and so a request that finds them cached never has to build them.
// A filling is empty only where a placeholder is nil or empty.
func (m *Machine) Fillings(t *Template, env Env, size int, rows []int32) Result {
	m.evaluation = evaluation{env: env, size: size}
	if len(t.Placeholders) == 0 {
		return Result{Column: m.Arena.Repeat(value.TextType, value.Value{Text: t.Literals[0]}, size, rows)}
	}
	fillings := m.spell(t.Placeholders[0], rows)
	for i, p := range t.Placeholders[1:] {
		before, after := fillings.Texts, m.spell(p, rows).Texts
		fillings = m.column(value.TextType)
		for _, r := range rows {
			if fillings.Texts[r] = ""; before[r] != "" && after[r] != "" {
				m.scratch = append(append(append(m.scratch[:0], before[r]...), t.Literals[i+1]...), after[r]...)
				fillings.Texts[r] = m.Arena.Text(m.scratch)
			}
		}
	}
	return Result{Column: fillings, Faults: m.faults, Err: m.err}
}

// spell evaluates a placeholder as text, which is empty for nil.
func (m *Machine) spell(p *Program, rows []int32) value.Column {
	m.variables = p.Variables
	values := p.root(m, rows)
	if values.Type == value.TextType && values.Nils == nil {
		return values
	}
	texts := m.column(value.TextType)
	for _, r := range rows {
		var ok bool
		if m.scratch, ok = AppendLabel(m.scratch[:0], values.At(r), values.Type); !ok {
			m.fault(r, Erred, errNotLabel)
		}
		texts.Texts[r] = m.Arena.Text(m.scratch)
	}
	return texts
}

// AppendLabel spells a text, number, flag or time for use as a key or an id. Nil adds nothing.
func AppendLabel(b []byte, v value.Value, t value.Type) (label []byte, ok bool) {
	if t == value.AnyType && !v.Nil {
		v, t = Classify(v.Ref)
	}
	switch {
	case v.Nil:
		return b, true
	case t == value.TextType:
		return append(b, v.Text...), true
	case t == value.NumberType || t == value.TimeType:
		return value.AppendNumber(b, v.Num), true
	case t == value.FlagType:
		return strconv.AppendBool(b, v.Num != 0), true
	}
	return b, false
}
