package kind

import (
	"strings"
	"unsafe"

	"github.com/recod/recod/rules/frame"
)

// Item is one candidate, as a [StepFunc] sees it. A step may change its Score. A change to its ID has no effect.
type Item struct {
	ID    string
	Score float64

	batch    *batch
	position int // in the batch
}

// batch holds the values of a step's per-item options for one call.
type batch struct {
	// columns has a []string or a []float64 for each option, indexed by an item's position.
	columns map[string]any
}

// Text returns the item's value of an [ItemText] option. It is "" where the expression gives nil.
func (i Item) Text(option string) string {
	return lookUp[[]string](i.batch.columns, option, "ItemText")[i.position]
}

// Number returns the item's value of an [ItemNumber] option, which is finite.
func (i Item) Number(option string) float64 {
	return lookUp[[]float64](i.batch.columns, option, "ItemNumber")[i.position]
}

// copyItems copies the rows out of the request's arena. Later requests reuse the arena, and a user's step may
// well keep an id.
func (s *addedStep) copyItems(c *frame.Call, rows []int32) ([]Item, *batch) {
	c.Arena.Charge(len(rows) * int(unsafe.Sizeof(Item{})))
	b := &batch{columns: map[string]any{}}
	for _, option := range s.perItem {
		switch {
		case option.Type == ItemNumber:
			numbers := make([]float64, len(rows))
			for i := 0; option.input >= 0 && i < len(rows); i++ {
				numbers[i] = c.Inputs[option.input].At(rows[i]).Num
			}
			b.columns[option.Name] = numbers
		case option.input >= 0:
			b.columns[option.Name] = copyTexts(c, rows, func(row int32) string { return c.Inputs[option.input].At(row).Text })
		default:
			b.columns[option.Name] = make([]string, len(rows))
		}
	}
	items := make([]Item, len(rows))
	for i, id := range copyTexts(c, rows, func(row int32) string { return c.IDs.Text(row) }) {
		items[i] = Item{ID: id, Score: c.Scores[rows[i]], batch: b, position: i}
	}
	return items, b
}

// copyTexts copies a text for each row. One allocation holds them all.
func copyTexts(c *frame.Call, rows []int32, textAt func(row int32) string) []string {
	texts := make([]string, len(rows))
	size := 0
	for i, row := range rows {
		texts[i] = textAt(row)
		size += len(texts[i])
	}
	c.Arena.Charge(size + len(rows)*int(unsafe.Sizeof("")))
	var all strings.Builder
	all.Grow(size)
	for i, text := range texts {
		start := all.Len()
		all.WriteString(text)
		texts[i] = all.String()[start:]
	}
	return texts
}
