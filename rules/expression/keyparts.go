package expression

import (
	"errors"
	"strconv"

	"github.com/recod/recod/value"
)

var errNotLabel = errors.New("a key can hold only text, numbers and flags")

// KeyParts evaluates the key part of t at each of the rows. A key part is the key without the template's fixed prefix
// and suffix, which Template.Key adds. Most templates have one placeholder, so a request that finds its keys in the
// cache never builds a string.
//
// A key part is empty only where a placeholder is nil or empty. For a template with no placeholder, the key part is the
// whole key.
func (m *Machine) KeyParts(t *Template, env Env, size int, rows []int32) Result {
	m.evaluation = evaluation{env: env, need: NeedReads, size: size}
	if len(t.Placeholders) == 0 {
		return Result{Column: m.Arena.Repeat(value.TextType, value.Value{Text: t.Literals[0]}, size, rows)}
	}
	keyParts := m.placeholderText(t.Placeholders[0], rows)
	for i, p := range t.Placeholders[1:] {
		before := keyParts.Texts
		after := m.placeholderText(p, rows).Texts
		keyParts = m.column(value.TextType)
		for _, r := range rows {
			keyParts.Texts[r] = ""
			if before[r] != "" && after[r] != "" {
				m.scratch = append(append(append(m.scratch[:0], before[r]...), t.Literals[i+1]...), after[r]...)
				keyParts.Texts[r] = m.Arena.Text(m.scratch)
			}
		}
	}
	return Result{keyParts, m.faults}
}

// placeholderText evaluates a placeholder, and formats its values as text. Nil gives empty text.
func (m *Machine) placeholderText(p *Program, rows []int32) value.Column {
	m.variables = p.Variables
	values := p.root(m, rows)
	if values.Type == value.TextType && values.Nils == nil {
		return values
	}
	texts := m.column(value.TextType)
	for _, r := range rows {
		var ok bool
		m.scratch, ok = AppendLabel(m.scratch[:0], values.At(r), values.Type)
		if !ok {
			m.fault(r, Erred, errNotLabel)
		}
		texts.Texts[r] = m.Arena.Text(m.scratch)
	}
	return texts
}

// AppendLabel appends a text, number, flag or time to b, formatted as in a key or an id. Nil appends nothing. ok is
// false for any other type.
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
