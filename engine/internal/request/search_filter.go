package request

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/nearest"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// The verdicts of a search's condition on a label.
const (
	untried byte = iota
	allowed
	refused
)

// searchFilter decides a search's `where`. It implements expression.Env, for rows that are items of the index.
type searchFilter struct {
	request  *Request
	source   *plan.Source
	snapshot *nearest.Snapshot
	// readsID is set if the condition reads item.id, so that items with one label can differ.
	readsID bool
	// verdicts and prefilterVerdicts are indexed by label. Each is nil until it is first needed.
	verdicts, prefilterVerdicts []byte
	// machine has an arena of its own, which is reset for each batch. A search may ask about a million items.
	machine expression.Machine
	batch   []vectors.Item
}

var searchFilters = sync.Pool{New: func() any { return &searchFilter{machine: expression.Machine{Arena: new(value.Arena)}} }}

func (r *Request) newSearchFilter(s *plan.Source, snapshot *nearest.Snapshot, deadline time.Time) *searchFilter {
	f := searchFilters.Get().(*searchFilter)
	f.request = r
	f.source = s
	f.snapshot = snapshot
	f.machine.Seed = r.machine.Seed
	f.machine.Now = r.machine.Now
	f.machine.Deadline = deadline
	variables := s.Where().Variables
	f.readsID = slices.ContainsFunc(variables, func(x expression.Variable) bool { return x.Address.Space == plan.ItemID })
	for i, x := range variables { // Otherwise a list of the request would get its index from the arena that is reset.
		switch {
		case x.Type != value.ListType || x.PerRow:
		case x.OnlyScored:
			r.arena.IndexScores(f.Scalar(&variables[i]).List())
		default:
			r.arena.Index(f.Scalar(&variables[i]).List())
		}
	}
	return f
}

func (f *searchFilter) release() {
	const maxKept = 1 << 20
	*f = searchFilter{machine: expression.Machine{Arena: f.machine.Arena}}
	if f.machine.Arena.Reset() <= maxKept {
		searchFilters.Put(f)
	}
}

// decide implements vectors.Filter.
func (f *searchFilter) decide(items []vectors.Item, isAllowed []bool) error {
	return f.decideByLabel(&f.verdicts, f.evaluate, items, isAllowed)
}

// decideByLabel gives a filter's verdict on each of some items. If it can, it asks the filter only once for each label.
func (f *searchFilter) decideByLabel(byLabel *[]byte, filter vectors.Filter, items []vectors.Item, isAllowed []bool) error {
	if f.readsID {
		return filter(items, isAllowed)
	}
	if *byLabel == nil {
		*byLabel = f.request.arena.Bytes(f.snapshot.Labels())
		clear(*byLabel)
	}
	verdicts := *byLabel
	var unknown []vectors.Item
	for _, item := range items {
		if verdicts[item.Label] == untried {
			verdicts[item.Label] = refused
			unknown = append(unknown, item)
		}
	}
	if len(unknown) > 0 {
		if err := filter(unknown, isAllowed); err != nil {
			return err
		}
	}
	for i, item := range unknown {
		if isAllowed[i] {
			verdicts[item.Label] = allowed
		}
	}
	for i, item := range items {
		isAllowed[i] = verdicts[item.Label] == allowed
	}
	return nil
}

// run evaluates the condition, or its prefilter, for some items. The result is valid until the next call.
func (f *searchFilter) run(p *expression.Program, items []vectors.Item) expression.Result {
	f.batch = items
	f.machine.Arena.Reset()
	return f.machine.Eval(p, f, len(items), f.machine.Arena.Sequence(len(items)), expression.NeedValues)
}

// evaluate gives the condition's verdict on each of some items. As in a filter, it does not hold where it is undecided or raises an
// error. But the search fails if the cause is a source that failed, since the list would look complete.
func (f *searchFilter) evaluate(items []vectors.Item, isAllowed []bool) error {
	r := f.request
	where := f.source.Where()
	result := f.run(where.Program, items)
	hasFailed := func(s *plan.Source) bool { return !s.PerItem && r.task(s, nil).err != nil }
	switch {
	case errors.Is(result.Err, expression.ErrOutOfTime):
		return vectors.ErrOutOfTime
	case slices.Contains(result.ByRow, expression.Undecided) && slices.ContainsFunc(where.Sources, hasFailed):
		return errNeedsFailed
	case result.Err != nil:
		r.degrade(f.source.Name, fmt.Errorf("%s: %w", where.Text, result.Err))
	}
	for i := range items {
		isAllowed[i] = result.Fault(int32(i)) == expression.OK && result.Nums[i] != 0
	}
	return nil
}

// locate returns where the index has a variable's value: which of its records, and the address in that record's cells.
func (f *searchFilter) locate(x *expression.Variable) (record int, at expression.Address) {
	s := f.request.plan.Sources[x.Address.Index]
	at = x.Address
	record, at.Field = f.source.Search().Index.Locate(s, s.Schema.Fields[at.Field].Name)
	return record, at
}

// Scalar implements expression.Env.
func (f *searchFilter) Scalar(x *expression.Variable) value.Value { return f.request.top.Scalar(x) }

// Column implements expression.Env.
func (f *searchFilter) Column(x *expression.Variable, rows []int32) value.Column {
	column := f.machine.Arena.NewColumn(x.Type, len(f.batch))
	if x.Address.Space == plan.ItemID {
		for _, row := range rows {
			column.Texts[row] = f.batch[row].ID
		}
		return column
	}
	record, at := f.locate(x)
	for _, row := range rows {
		column.Set(f.machine.Arena, row, read(f.snapshot.Cell(f.batch[row].Label, record), at))
	}
	return column
}

// Unknown implements expression.Env.
func (f *searchFilter) Unknown(x *expression.Variable, rows []int32, need expression.Need) []bool {
	if !x.PerRow {
		return f.request.top.Unknown(x, rows, need)
	}
	if x.Address.Space != plan.FieldSpace {
		return nil
	}
	record, at := f.locate(x)
	canLack := !f.request.plan.Sources[at.Index].Schema.Fields[x.Address.Field].HasDefault
	unknown := f.machine.Arena.Flags(len(f.batch))
	for _, row := range rows {
		unknown[row] = isUnknownIn(f.snapshot.Cell(f.batch[row].Label, record), at.Field, canLack)
	}
	return unknown
}
