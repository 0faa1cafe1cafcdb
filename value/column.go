package value

// Column holds one value per row. Its Type decides which slice is used, as it does for the fields of a Value.
//
// A column is indexed by row number, so dropping or reordering rows never moves data. Only the rows that the column was
// computed for hold meaningful values. Only the code that made a column may write to it.
type Column struct {
	Type  Type
	Nums  []float64
	Texts []string
	Refs  []any
	Nils  []bool // true at each row that has no value; may be nil if every row has a value
}

// NewColumn allocates a column for the rows numbered below size. Its values are not zeroed.
func (a *Arena) NewColumn(t Type, size int) Column {
	switch t {
	case NumberType, FlagType, TimeType:
		return Column{Type: t, Nums: a.Nums(size)}
	case TextType:
		return Column{Type: t, Texts: a.Texts(size)}
	}
	return Column{Type: t, Refs: a.Refs(size)}
}

// Repeat returns a column that has v at each of the rows.
func (a *Arena) Repeat(t Type, v Value, size int, rows []int32) Column {
	c := a.NewColumn(t, size)
	if len(c.Nums) > 0 {
		// Filling every row with copy is several times quicker than setting only the given rows.
		c.Nums[0] = v.Num
		for filled := 1; filled < size; filled *= 2 {
			copy(c.Nums[filled:], c.Nums[:filled])
		}
	}
	fill(c.Texts, v.Text, rows)
	fill(c.Refs, v.Ref, rows)
	if v.Nil {
		c.Nils = a.Flags(size)
		fill(c.Nils, true, rows)
	}
	return c
}

// IsNil reports whether the column has no value at row.
func (c *Column) IsNil(row int32) bool { return c.Nils != nil && c.Nils[row] }

// At returns the value at row.
func (c *Column) At(row int32) Value {
	v := Value{Nil: c.IsNil(row)}
	switch {
	case c.Nums != nil:
		v.Num = c.Nums[row]
	case c.Texts != nil:
		v.Text = c.Texts[row]
	default:
		v.Ref = c.Refs[row]
	}
	return v
}

// Or returns the column with v in place of nil at each of the rows. It does not change c.
func (c *Column) Or(a *Arena, v Value, rows []int32) Column {
	if c.Nils == nil {
		return *c
	}
	filled := a.Repeat(c.Type, v, len(c.Nils), rows)
	for _, row := range rows {
		if !c.Nils[row] {
			filled.Set(a, row, c.At(row))
		}
	}
	return filled
}

// Set stores v at a row that has not been set before.
func (c *Column) Set(a *Arena, row int32, v Value) {
	switch {
	case c.Nums != nil:
		c.Nums[row] = v.Num
	case c.Texts != nil:
		c.Texts[row] = v.Text
	default:
		c.Refs[row] = v.Ref
	}
	if v.Nil {
		c.ensureNils(a)
		c.Nils[row] = true
	}
}

// Copy copies the values at the given rows from another column. Those rows of c must not have been set before.
func (c *Column) Copy(a *Arena, from Column, rows []int32) {
	copyRows(c.Nums, from.Nums, rows)
	copyRows(c.Texts, from.Texts, rows)
	copyRows(c.Refs, from.Refs, rows)
	if from.Nils != nil {
		c.ensureNils(a)
		copyRows(c.Nils, from.Nils, rows)
	}
}

func (c *Column) ensureNils(a *Arena) {
	if c.Nils == nil {
		c.Nils = a.Flags(max(len(c.Nums), len(c.Texts), len(c.Refs)))
	}
}

func fill[T any](to []T, v T, rows []int32) {
	if to != nil {
		for _, r := range rows {
			to[r] = v
		}
	}
}

func copyRows[T any](to, from []T, rows []int32) {
	if from != nil {
		for _, r := range rows {
			to[r] = from[r]
		}
	}
}
