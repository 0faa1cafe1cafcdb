package request

import (
	"context"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// KeyParts returns the key part of each key that the request would read for a source. It reads the sources that the key
// depends on, and ignores the source's own `when`. For a per-item source, item is the item's id.
func (r *Request) KeyParts(ctx context.Context, s *plan.Source, item string) (_ []string, err error) {
	defer r.arena.Recover(&err)
	p := r.settleDependencies(ctx, s, item)
	if r.err != nil {
		return nil, r.err
	}
	unconditional := *s
	unconditional.When = nil
	t := &task{source: &unconditional, view: view{request: r, pass: p}}
	var all []string
	var rows []int32
	rows, t.err = r.admit(t)
	if t.err == nil {
		keyParts := r.machine.KeyParts(s.Key, &t.view, t.size, rows)
		for _, row := range r.withoutFaults(t, rows, &keyParts, s.Key.Text) {
			if keyParts.Texts[row] != "" {
				all = append(all, strings.Clone(keyParts.Texts[row]))
			}
		}
	}
	r.findCause(t)
	return all, t.err
}

// Value returns the value of a computed source, in the form that Item.Fields uses. For a per-item source, item is the
// item's id.
func (r *Request) Value(ctx context.Context, s *plan.Source, item string) (_ any, err error) {
	defer r.arena.Recover(&err)
	p := r.settleDependencies(ctx, s, item)
	if !r.await(func() bool { return r.poll(s, p) }) {
		return nil, r.err
	}
	t := r.task(s, p)
	if t.err != nil {
		return nil, t.err
	}
	return detach(t.cells[0].Value().Go(s.Schema.Type)), nil
}

// settleDependencies reads the sources that s depends on, outside any scene. For a per-item source it returns a pass that
// holds only the given item. Otherwise it returns nil.
func (r *Request) settleDependencies(ctx context.Context, s *plan.Source, item string) (p *pass) {
	r.startClock(ctx, ignoredTimeout, 0)
	if s.PerItem {
		p = r.passOf([]string{item})
	}
	r.await(func() bool { return r.pollAll(s.Needs, p) })
	return p
}

// passOf returns a pass that holds the given items, for work outside any scene.
func (r *Request) passOf(items []string) *pass {
	r.main.number = mainPass
	r.holdItems(&r.main, items)
	return &r.main
}

// holdItems gives a pass some items that no entry has recalled.
func (r *Request) holdItems(p *pass, items []string) {
	p.view = view{request: r, pass: p}
	p.entries = []*plan.Entry{{Gate: &plan.Gate{}}}
	p.lists = append(p.lists[:0], value.Empty)
	p.rowsOf = resize(p.rowsOf, 1)
	p.positionsByEntry = resize(p.positionsByEntry, 1)
	p.scored = p.scored[:0]
	p.Reset(&r.arena, r.arena.KeysOf(items, r.arena.Sequence(len(items))), r.arena.Zeros(len(items)), 0)
	p.broughtBy = r.arena.Ints(len(items))
	clear(p.broughtBy)
	p.positions = nil
}
