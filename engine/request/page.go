package request

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// Item is one item of a page. It shares no memory with the request.
type Item struct {
	ID     string
	Score  float64
	Source string
	Fields map[string]any
}

// Len returns the length of the page, and the length that was asked for.
func (r *Request) Len() (length, limit int) { return len(r.page), r.limit }

// slot is a position of the page.
type slot struct {
	*pass
	row int32
}

// layOutPage puts the pins among the ranked items. Where those run out for good, the pins close up.
func (r *Request) layOutPage() {
	for _, p := range [...]*pass{&r.main, &r.fallback} {
		for _, row := range p.page {
			r.page = append(r.page, slot{p, row})
		}
	}
	ranked := len(r.page)
	for i, pin := range r.feed.pinned {
		at := pin.position - r.feed.served - 1
		// An empty page ends the feed, so then a pin waits only if it is not due, and an outage may be why.
		waits := at > len(r.page) && r.goesOn() && (ranked > 0 || i >= r.feed.pinsDue && len(r.degraded) > 0)
		if waits || len(r.page) == r.limit {
			r.feed.leftOver = true
			return
		}
		r.page = slices.Insert(r.page, min(at, len(r.page)), slot{&r.pins, pin.row})
		r.pins.page = append(r.pins.page, pin.row)
	}
}

// passesOnPage is an iter.Seq of those that have an item there.
func (r *Request) passesOnPage(yield func(*pass) bool) {
	for _, p := range [...]*pass{&r.main, &r.fallback, &r.pins} {
		if len(p.page) > 0 && !yield(p) {
			return
		}
	}
}

// describePage works out the rows and fields, and reads what only they need for the items that made the page.
func (r *Request) describePage() {
	if len(r.scene.Fields) == 0 && r.scene.Rows == nil {
		return
	}
	for p := range r.passesOnPage {
		p.SetOrder(p.page)
		p.positions = r.arena.Nums(p.Size())
	}
	for at, s := range r.page {
		s.positions[s.row] = float64(at + 1)
	}
	poll := func(p *pass) bool { return len(p.page) == 0 || r.pollGate(r.scene.FieldsGate, p) }
	if !r.await(func() bool { return all(poll(&r.main), poll(&r.fallback), poll(&r.pins)) }) {
		return
	}
	if r.scene.Rows != nil {
		r.cluster(r.scene.Rows)
	}
	for p := range r.passesOnPage {
		p.fields = p.fields[:0]
		for _, field := range r.scene.Fields {
			p.fields = append(p.fields, r.evalOnPage(field.Expr, field.DegradedName, p, p.page))
		}
	}
}

func (r *Request) evalOnPage(e *plan.Expr, name string, p *pass, rows []int32) expression.Result {
	result := r.machine.Eval(e.Program, &p.view, p.Size(), rows, expression.NeedNothing)
	if result.Err != nil {
		r.degrade(name, fmt.Errorf("%s: %w", e.Text, result.Err))
	}
	return result
}

// Items returns the page of a request that has run.
func (r *Request) Items() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		var texts textCopier
		texts.Grow(r.textBytes)
		for _, s := range r.page {
			if !yield(Item{texts.copy(s.IDs[s.row]), s.Scores[s.row], s.entries[s.broughtBy[s.row]].Name, r.fieldsAt(s, &texts)}) {
				return
			}
		}
	}
}

// textCopier copies all a page's texts into one allocation.
type textCopier struct{ strings.Builder }

func (c *textCopier) copy(text string) string {
	start := c.Len()
	c.WriteString(text)
	return c.String()[start:]
}

func (r *Request) fieldsAt(s slot, texts *textCopier) map[string]any {
	if len(r.scene.Fields) == 0 {
		return nil
	}
	fields := make(map[string]any, len(s.fields))
	for i := range r.scene.Fields {
		switch name, result := r.scene.Fields[i].Name, &s.fields[i]; {
		case result.Fault(s.row) != expression.OK || result.IsNil(s.row):
			fields[name] = nil
		case result.Texts != nil:
			fields[name] = texts.copy(result.Texts[s.row])
		default:
			fields[name] = detach(result.At(s.row).Go(result.Type))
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
