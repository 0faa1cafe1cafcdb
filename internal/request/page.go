package request

import (
	"fmt"
	"iter"
	"reflect"
	"strings"
	"time"

	"github.com/recod/recod/internal/expression"
	"github.com/recod/recod/internal/value"
)

// Item is one item of a page. It shares no memory with the request.
type Item struct {
	ID     string
	Score  float64
	Source string
	Fields map[string]any
}

// Len returns the length of the page, and the length that was asked for.
func (r *Request) Len() (length, limit int) { return r.limit - r.room(), r.limit }

// evalFields reads what only the fields need, for the items that made the page.
func (r *Request) evalFields() {
	r.fallback.above = len(r.main.page)
	poll := func(p *pass) bool { return len(p.page) == 0 || r.pollGate(r.scene.FieldsGate, p) }
	if len(r.scene.Fields) == 0 || !r.await(func() bool { return all(poll(&r.main), poll(&r.fallback)) }) {
		return
	}
	for _, p := range [...]*pass{&r.main, &r.fallback} {
		if p.fields = p.fields[:0]; len(p.page) == 0 {
			continue
		}
		for _, field := range r.scene.Fields {
			result := r.machine.Eval(field.Program, &p.view, p.Size(), p.page, expression.UseDefaults)
			if result.Err != nil {
				r.degrade("fields."+field.Name, fmt.Errorf("%s: %w", field.Text, result.Err))
			}
			p.fields = append(p.fields, result)
		}
	}
}

// Items returns the page of a request that has run.
func (r *Request) Items() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		passes, size := [...]*pass{&r.main, &r.fallback}, 0
		for _, p := range passes {
			for _, row := range p.page {
				size += len(p.IDs[row])
			}
		}
		var ids strings.Builder // one allocation for all of them
		ids.Grow(size)
		for _, p := range passes {
			for _, row := range p.page {
				start := ids.Len()
				ids.WriteString(p.IDs[row])
				if !yield(Item{ids.String()[start:], p.Scores[row], p.entries[p.broughtBy[row]].Name, r.fieldsAt(p, row)}) {
					return
				}
			}
		}
	}
}

func (r *Request) fieldsAt(p *pass, row int32) map[string]any {
	if len(r.scene.Fields) == 0 {
		return nil
	}
	fields := make(map[string]any, len(p.fields))
	for i, field := range r.scene.Fields {
		if result := &p.fields[i]; result.Fault(row) == expression.OK {
			fields[field.Name] = detach(result.At(row).Go(result.Type))
		} else {
			fields[field.Name] = nil
		}
	}
	return fields
}

// detach copies x out of the arena and the cache, as a value that JSON can hold or else nil.
func detach(x any) any {
	switch x := x.(type) {
	case nil, bool:
		return x
	case string:
		return strings.Clone(x)
	case time.Duration:
		return x.String()
	case time.Time:
		if year := x.Year(); year < 0 || year > 9999 {
			return nil
		}
		return x
	}
	switch v := reflect.ValueOf(x); {
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat() && value.Finite(v.Float()):
		return x
	case v.Kind() == reflect.Slice:
		elements := make([]any, v.Len())
		for i := range elements {
			elements[i] = detach(v.Index(i).Interface())
		}
		return elements
	case v.Kind() == reflect.Map:
		members := make(map[string]any, v.Len())
		for key, member := range v.Seq2() {
			members[fmt.Sprint(key)] = detach(member.Interface())
		}
		return members
	}
	return nil
}
