package value

// Column holds one value per row, in the slice that Value would use for its Type. It is indexed by
// row number, and is meaningful only at the rows it was made for, so dropping or reordering rows
// never moves data. Whoever did not make a column must not write to it.
type Column struct {
	Type  Type
	Nums  []float64
	Texts []string
	Refs  []any
	Nils  []bool // nil if no row is
}

// NewColumn returns a column for rows numbered below size.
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
	if len(c.Nums) > 0 { // all of them, since copying is several times quicker than setting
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

// Or returns a column that has v at those of the rows where this one has no value.
func (c *Column) Or(a *Arena, v Value, rows []int32) Column {
	if c.Nils == nil {
		return *c
	}
	whole := a.Repeat(c.Type, v, len(c.Nils), rows)
	for _, row := range rows {
		if !c.Nils[row] {
			whole.Set(a, row, c.At(row))
		}
	}
	return whole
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
		c.needNils(a)
		c.Nils[row] = true
	}
}

// Copy takes the values of from at rows that have not been set before.
func (c *Column) Copy(a *Arena, from Column, rows []int32) {
	copyRows(c.Nums, from.Nums, rows)
	copyRows(c.Texts, from.Texts, rows)
	copyRows(c.Refs, from.Refs, rows)
	if from.Nils != nil {
		c.needNils(a)
		copyRows(c.Nils, from.Nils, rows)
	}
}

func (c *Column) needNils(a *Arena) {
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
