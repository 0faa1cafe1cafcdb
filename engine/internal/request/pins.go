package request

import (
	"cmp"
	"slices"
)

// pinned is an item that is fixed at one position of the feed.
type pinned struct {
	position int   // from 1
	row      int32 // in the pins' pass
}

// choosePins gives each pinned position that is still to come the first allowed item of its list. It runs before the
// steps, so that a step such as spread does not separate two items with an item that a pin then takes away.
func (r *Request) choosePins() {
	p := &r.pins
	lastPosition := r.feed.served + r.limit
	if r.scene.FeedDepth > 0 { // reserve the pins of later pages too, or they would be served early as ranked items
		lastPosition = r.scene.FeedDepth
	}
	passed := r.feed.served
	if r.feed.cursor != nil {
		passed = max(passed, r.feed.cursor.LastPin)
	}
	free := r.arena.Flags(p.Size())
	for _, row := range p.Rows() {
		free[row] = true
	}
	for i, pin := range r.scene.Pins {
		offered := p.rowsOf[i]
		next := 0 // the first of offered that has not been passed over
		for _, position := range pin.Positions {
			taken := slices.ContainsFunc(r.feed.pinned, func(other pinned) bool { return other.position == position })
			if position <= passed || position > lastPosition || taken {
				continue
			}
			at := slices.IndexFunc(offered[next:], func(row int32) bool { return row >= 0 && free[row] })
			if at < 0 {
				break
			}
			next += at
			row := offered[next]
			free[row] = false
			p.broughtBy[row] = int32(i)
			p.Scores[row] = p.lists[i].At(next).Score
			r.feed.pinned = append(r.feed.pinned, pinned{position, row})
		}
	}
	slices.SortFunc(r.feed.pinned, func(a, b pinned) int { return cmp.Compare(a.position, b.position) })
	for _, pin := range r.feed.pinned {
		if pin.position <= r.feed.served+r.limit {
			r.feed.pinsDue++
		}
	}
}

// withoutPins drops from a pass the items that have been pinned.
func (r *Request) withoutPins(p *pass) {
	if len(r.feed.pinned) == 0 {
		return
	}
	span := Span{Part: WithoutPinsPart, pass: p}
	r.enter(span)
	rows := r.arena.Ints(len(r.feed.pinned))
	for i, pin := range r.feed.pinned {
		rows[i] = pin.row
	}
	ids := r.pins.listOf(rows)
	r.arena.Index(ids)
	p.Keep(func(row int32) bool { return ids.Find(p.IDs.Text(row), p.IDs.Hash(row)) < 0 })
	r.leave(span, nil)
}
