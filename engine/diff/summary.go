package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/engine/internal/request"
)

// Pair is a figure for each rule set.
type Pair[T int | float64] struct {
	Old T `json:"old"`
	New T `json:"new"`
}

// Summary is how the pages for some requests differ. docs/comparing.md specifies its JSON.
type Summary struct {
	Requests  int `json:"requests"`
	Changed   int `json:"changed"`
	Reordered int `json:"reordered"` // the changed pages that have the same items
	Shorter   int `json:"shorter"`
	// Overlap is the mean share of the longer page's items that are on both pages.
	Overlap float64 `json:"overlap"`

	Short    Pair[int] `json:"short"`
	Degraded Pair[int] `json:"degraded"`
	Refused  Pair[int] `json:"refused"`

	// Sources has the share of the served items that each entry brought.
	Sources map[string]Pair[float64] `json:"sources"`
	// Rows has the number of pages on which each scene has a row, if the rows are scenes.
	Rows    map[string]Pair[int] `json:"rows,omitempty"`
	Gainers []Mover              `json:"gainers"`
	Losers  []Mover              `json:"losers"`
}

// Mover is an item that gains or loses pages, with the number of pages that it is on under each rule set.
type Mover struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	Pair[int]
}

// Tally adds up pairs of answers.
type Tally struct {
	sum     Summary
	served  Pair[int]             // items on all pages
	sources map[string]*Pair[int] // items served, by the entry that brought them
	items   map[string]*Mover
}

// Empty reports whether no page has had an item.
func (t *Tally) Empty() bool { return t.served == Pair[int]{} }

// Add adds the old and new answers to one request. A refused request counts as an empty page.
func (t *Tally) Add(before, after Answer) {
	t.sum.Requests++
	if t.items == nil {
		t.sources = map[string]*Pair[int]{}
		t.items = map[string]*Mover{}
		t.sum.Rows = map[string]Pair[int]{}
	}
	t.count(before, func(p *Pair[int]) { p.Old++ })
	t.count(after, func(p *Pair[int]) { p.New++ })

	had := map[string]bool{}
	common := 0
	longer := max(len(before.Items), len(after.Items))
	for _, item := range before.Items {
		had[item.ID] = true
	}
	for _, item := range after.Items {
		if had[item.ID] {
			common++
		}
	}
	switch {
	case longer > 0:
		t.sum.Overlap += float64(common) / float64(longer)
	case before.refused() == after.refused():
		t.sum.Overlap++
	default:
		t.sum.Changed++
	}
	if len(after.Items) < len(before.Items) {
		t.sum.Shorter++
	}
	if !slices.EqualFunc(before.Items, after.Items, func(a, b request.Item) bool { return a.ID == b.ID }) || !slices.EqualFunc(before.Rows, after.Rows, sameRow) {
		t.sum.Changed++
		if common == longer {
			t.sum.Reordered++
		}
	}
}

func sameRow(a, b request.Row) bool { return a.Title == b.Title && slices.Equal(a.IDs, b.IDs) }

// count adds one side's answer to the tally. add increments that side's half of a Pair.
func (t *Tally) count(a Answer, add func(*Pair[int])) {
	if a.Short || a.refused() {
		add(&t.sum.Short)
	}
	if len(a.Degraded) > 0 {
		add(&t.sum.Degraded)
	}
	if a.refused() {
		add(&t.sum.Refused)
	}
	for i, row := range a.Rows {
		if row.Scene != "" && slices.IndexFunc(a.Rows, func(first request.Row) bool { return first.Scene == row.Scene }) == i {
			pages := t.sum.Rows[row.Scene]
			add(&pages)
			t.sum.Rows[row.Scene] = pages
		}
	}
	for _, item := range a.Items {
		if t.sources[item.Source] == nil {
			t.sources[item.Source] = &Pair[int]{}
		}
		if t.items[item.ID] == nil {
			title, _ := item.Fields["title"].(string)
			t.items[item.ID] = &Mover{ID: item.ID, Title: title}
		}
		add(&t.served)
		add(t.sources[item.Source])
		add(&t.items[item.ID].Pair)
	}
}

// Summary returns the figures. It lists at most top of the items that gain most, and as many of the items that lose most.
func (t *Tally) Summary(top int) Summary {
	s := t.sum
	s.Overlap /= float64(s.Requests)
	s.Sources = map[string]Pair[float64]{}
	for name, n := range t.sources {
		s.Sources[name] = Pair[float64]{float64(n.Old) / float64(max(t.served.Old, 1)), float64(n.New) / float64(max(t.served.New, 1))}
	}
	s.Gainers = t.movers(top, 1)
	s.Losers = t.movers(top, -1)
	return s
}

// movers returns the items that gain most if sign is 1, or lose most if sign is -1.
func (t *Tally) movers(top, sign int) []Mover {
	change := func(m *Mover) int { return sign * (m.New - m.Old) }
	movers := []Mover{}
	for _, m := range slices.SortedFunc(maps.Values(t.items), func(a, b *Mover) int { return cmp.Or(change(b)-change(a), strings.Compare(a.ID, b.ID)) }) {
		if change(m) > 0 && len(movers) < top {
			movers = append(movers, *m)
		}
	}
	return movers
}
