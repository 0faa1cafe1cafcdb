package request

import (
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// view is the request as an expression sees it, and implements expression.Env. Its rows are the items of pass, or else the
// elements of an `each`. If both are nil, it has no rows.
type view struct {
	request  *Request
	pass     *pass
	elements *value.List
}

// Scalar implements expression.Env.
func (v *view) Scalar(x *expression.Variable) value.Value {
	r := v.request
	if x.Address.Space == plan.ParamSpace {
		return r.params[x.Address.Index]
	}
	return read(r.tasks[x.Address.Index].cells[0], x.Address)
}

// scoredList is the score of each of a pass's items in one list.
type scoredList struct {
	list   *value.List
	scores []float64 // by row
}

// ScoresIn looks up a pass's items in a list only once, since a model's features often read the same few lists.
func (v *view) ScoresIn(list *value.List, ids []string, rows []int32) []float64 {
	const sparse = 2 // With under half of the rows wanted, to look them all up might never pay.
	a := &v.request.arena
	p := v.pass
	if p == nil || !p.IDs.Gave(ids) { // The ids are not item.id.
		return list.Scores(a, a.KeysOf(ids, rows), rows)
	}
	for _, known := range p.scored {
		if known.list == list {
			return known.scores
		}
	}
	if sparse*len(rows) < p.Size() {
		return list.Scores(a, p.IDs, rows)
	}
	scores := list.Scores(a, p.IDs, a.Sequence(p.Size()))
	p.scored = append(p.scored, scoredList{list, scores})
	return scores
}

// read returns the part of a source's cell that an address names.
func read(cell *value.Cell, at expression.Address) value.Value {
	switch at.Space {
	case plan.FieldSpace:
		return cell.Field(at.Field)
	case plan.FoundSpace:
		return value.OfFlag(cell.State == value.Found)
	case plan.FailedSpace:
		return value.OfFlag(cell.State == value.Failed)
	}
	return cell.Value()
}

// Column implements expression.Env.
func (v *view) Column(x *expression.Variable, rows []int32) value.Column {
	switch x.Address.Space {
	case plan.SourceSpace, plan.FieldSpace, plan.FoundSpace, plan.FailedSpace:
		return v.sourceColumn(x, rows)
	case plan.EachID, plan.EachScore, plan.EachRank:
		return v.eachColumn(x, rows)
	}
	return v.itemColumn(x, rows)
}

func (v *view) sourceColumn(x *expression.Variable, rows []int32) value.Column {
	r := v.request
	t := r.task(r.plan.Sources[x.Address.Index], v.pass)
	at := x.Address
	c := r.arena.NewColumn(x.Type, t.size)
	switch {
	case at.Space == plan.FieldSpace && c.Nums != nil: // most steps read number or text fields, so these have fast paths
		value.FieldNums(c.Nums, t.cells, at.Field, rows)
	case at.Space == plan.FieldSpace && c.Texts != nil:
		value.FieldTexts(c.Texts, t.cells, at.Field, rows)
	default:
		for _, row := range rows {
			c.Set(&r.arena, row, read(t.cells[row], at))
		}
	}
	return c
}

func (v *view) eachColumn(x *expression.Variable, rows []int32) value.Column {
	c := v.request.arena.NewColumn(x.Type, v.elements.Len())
	for _, row := range rows {
		switch e := v.elements.Entries()[row]; x.Address.Space {
		case plan.EachID:
			c.Texts[row] = e.ID
		case plan.EachScore:
			c.Nums[row] = e.Score
		default:
			c.Nums[row] = float64(row + 1)
		}
	}
	return c
}

func (v *view) itemColumn(x *expression.Variable, rows []int32) value.Column {
	a := &v.request.arena
	p := v.pass
	switch x.Address.Space {
	case plan.ItemID:
		return value.Column{Type: value.TextType, Texts: p.IDs.Texts()}
	case plan.ItemScore:
		return value.Column{Type: value.NumberType, Nums: p.Scores}
	case plan.ItemNamed:
		if named := p.Named[x.Address.Index]; named.Nums != nil || named.Texts != nil || named.Refs != nil {
			return named
		}
		return a.Repeat(x.Type, v.request.scene.SlotDefaults[x.Address.Index], p.Size(), rows) // the step that sets it was skipped
	case plan.ItemRank:
		if p.positions != nil {
			return value.Column{Type: value.NumberType, Nums: p.positions}
		}
		ranks := a.NewColumn(value.NumberType, p.Size())
		for i, row := range p.Ordered() {
			ranks.Nums[row] = float64(i + 1)
		}
		return ranks
	}
	// The rest are looked up in the recalled lists, so that merging need not record them for every request.
	c := a.NewColumn(x.Type, p.Size())
	for _, row := range rows {
		switch x.Address.Space {
		case plan.ItemSource:
			c.Texts[row] = p.entries[p.broughtBy[row]].Name
		case plan.ItemSources:
			c.Refs[row] = p.sourcesOf(row)
		case plan.ItemBecause:
			c.Set(a, row, p.because(row))
		default:
			c.Nums[row] = v.scoreIn(x.Address.Index, row)
		}
	}
	return c
}

// sourcesOf returns item.sources: the names of the entries that brought an item.
func (p *pass) sourcesOf(row int32) *value.List {
	names := p.Arena.Texts(len(p.lists))[:0]
	for i := range p.lists {
		if p.positionsIn(i)[row] >= 0 {
			names = append(names, p.entries[i].Name)
		}
	}
	return p.Arena.Unscored(names)
}

// because returns item.because: the element of an `each` source that added most to an item's score, or nil.
func (p *pass) because(row int32) value.Value {
	for i, list := range p.lists {
		if list.HasBecause() {
			if at := p.positionsIn(i)[row]; at >= 0 && list.Because(int(at)) != "" {
				return value.Value{Text: list.Because(int(at))}
			}
		}
	}
	return value.Value{Nil: true}
}

// scoreIn returns an item's score in a named entry, or 0. It looks for the entry in the view's pass, and then in the main
// pass.
func (v *view) scoreIn(name int, row int32) float64 {
	for _, p := range [...]*pass{v.pass, &v.request.main} {
		for i, entry := range p.entries {
			if entry.NameIndex == name {
				return p.lists[i].Score(p.Arena, v.pass.IDs.Text(row))
			}
		}
	}
	return 0
}
