package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var pinOptions = []spec.Option{
	fromOption,
	{Name: "positions", Is: spec.ListOf(spec.Whole), Doc: "the positions in the feed, counted from 1, that the list's first allowed items take", Required: true},
	entryNameOption,
	takeOption,
	entryWhenOption,
}

// loadPins compiles the scene's pins. It needs the scene's Limit and Depth to be set.
func (b *sceneBuilder) loadPins(list *spec.Node) {
	taken := map[int]*plan.Pin{} // the positions of the pins that have no `when`
	feedLength := cmp.Or(b.FeedDepth, b.Limit)
	for i, n := range list.List() {
		o := n.Options(pinOptions...)
		pin := &plan.Pin{Entry: b.entry("pins", i, n, o, b.PinEntries)}
		for _, at := range o["positions"].List() {
			position := at.Int(1, limit.FeedDepth)
			if position == 0 { // Int has reported an error.
				continue
			}
			switch other := taken[position]; {
			case slices.Contains(pin.Positions, position):
				at.ReportError(fmt.Sprintf("the position %d is listed twice", position), "remove one")
			case position > feedLength && feedLength > 0:
				at.WarnAt(0, fmt.Sprintf("the scene serves %d items, so it does not reach this position", feedLength),
					"use an earlier position, or give the scene paging or a higher limit")
			case other != nil:
				at.WarnAt(0, fmt.Sprintf("the pin %s already has this position, so this pin gets it only when %[1]s has no item", other.Name),
					"use another position")
			}
			pin.Positions = append(pin.Positions, position)
			if len(pin.When) == 0 {
				taken[position] = pin
			}
		}
		if len(o["positions"].List()) == 0 {
			o["positions"].ReportError("the pin has no position", "write positions: [1]")
		}
		slices.Sort(pin.Positions)
		b.Pins = append(b.Pins, pin)
		b.PinEntries = append(b.PinEntries, pin.Entry)
	}
}

var pagingOptions = []spec.Option{
	{Name: "depth", Is: spec.Whole, Doc: "the number of items, over all pages, after which the feed ends", Default: "800"},
}

// loadPaging sets the scene's Depth. n is a map of options, or a flag that turns on paging with the default options.
func (b *sceneBuilder) loadPaging(n *spec.Node) {
	switch {
	case n.IsMap():
		b.FeedDepth = n.Options(pagingOptions...)["depth"].Int(1, limit.FeedDepth)
	case n.Flag():
		b.FeedDepth = n.Defaults(pagingOptions...)["depth"].Int(1, limit.FeedDepth)
	}
}

var rowOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the value that the items of a row share; if it is a list, an item can join the row of any value in the list", Required: true},
	{Name: "title", Is: spec.Expression, Doc: "a row's title, evaluated for the row's first item; by default item.row, the value that the row's items share"},
	{Name: "min", Is: spec.Whole, Doc: "the fewest items that make a row", Default: "1"},
	{Name: "max", Is: spec.Whole, Doc: "the most items in a row; by default any number"},
	{Name: "rest", Doc: "the title of the last row, which has the items that are in no other row", Default: "More"},
}

// loadRows compiles the scene's `rows`, and returns their expressions. It must run before the scene's fields are compiled,
// because it defines item.row.
func (b *sceneBuilder) loadRows(n *spec.Node) []*plan.Expr {
	if n == nil {
		return nil
	}
	o := n.ShortOptions(rowOptions...)
	b.Rows = &plan.Rows{
		By:        b.perItem().compile(o["by"], b.place("rows", "by"), value.AnyType),
		Slot:      -1,
		RestTitle: o["rest"].String(),
		Min:       o["min"].Int(1, limit.PageItems),
		Max:       cmp.Or(o["max"].Int(1, limit.PageItems), limit.PageItems),
	}
	if by := b.Rows.By; by != nil && (by.Type == value.VectorType || by.Type == value.TimeType) {
		o["by"].ReportError("rows cannot be grouped by a "+by.Type.String(), "use text, a number, a flag or a list")
	}
	if b.Rows.Max < b.Rows.Min {
		o["max"].ReportError("max is less than min", "raise max, or lower min")
	}
	if _, definedByStep := b.named["row"]; !definedByStep {
		b.Rows.Slot = b.define(n, value.Field{Name: "row", Type: value.TextType, Default: value.Missing(value.TextType)}, false)
	}
	b.Rows.Title = b.perItem().compile(o["title"], b.place("rows", "title"), value.AnyType)
	return []*plan.Expr{b.Rows.By, b.Rows.Title}
}
