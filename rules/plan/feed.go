package plan

// Pin puts the first allowed items of a list at fixed positions of a feed. A feed is all the pages of a scene, in order.
type Pin struct {
	*Entry
	// Positions are counted from 1, and are in ascending order.
	Positions []int
}

// Rows says how a page's items are grouped into titled rows.
type Rows struct {
	// By gives the value that the items of a row share, which is the row's key.
	By *Expr
	// Title gives a row's title, and is evaluated for the row's first item. If Title is nil, the title is the row's key.
	Title *Expr
	// Slot is the slot of item.row, which holds the row's key. It is -1 if a step defines an item.row of its own.
	Slot int
	// Min and Max are the fewest and the most items that a row can have.
	Min, Max int
	// RestTitle is the title of the last row, which has the items that are in no other row.
	RestTitle string
}
