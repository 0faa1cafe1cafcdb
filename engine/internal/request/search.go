package request

import (
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/nearest"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// search settles a source that lists the items nearest to a vector. The source is absent if there is nothing to search near.
func (r *Request) search(t *task) {
	s := t.source
	r.checkNeverInput(s, s.Input())
	r.markGuessedRows(t, s.Input().Program, nil)
	to, err := r.evalOnce(s.Input(), expression.NeedReads)
	var found *value.List
	switch {
	case err != nil:
	case r.composer != nil:
		found, err = r.findShared(s, to)
	default:
		found, err = r.findNearest(s, to)
	}
	if found == nil {
		r.settleUnread(t, err)
		return
	}
	t.cells[0] = r.arena.NewCell(value.Value{Ref: found})
	r.settle(t)
}

// findNearest searches near a vector, or near the mean of the vectors of a list's ids. It returns nil if there is no such vector.
func (r *Request) findNearest(s *plan.Source, to value.Value) (*value.List, error) {
	search := s.Search()
	vector, _ := to.Ref.([]float64)
	ids, areIDs := to.Ref.(*value.List)
	if len(vector) == 0 && (!areIDs || ids.Len() == 0) {
		return nil, nil
	}
	r.reads.Send(r.timeout) // The stores can work during the search.
	snapshot, err := r.snapshotOf(search.Index)
	if err != nil {
		return nil, err
	}
	if areIDs {
		vector = snapshot.Mean(&r.arena, ids.Entries())
	}
	if vector == nil {
		return nil, nil
	}
	query := vectors.Query{Vector: vector, Take: search.Take, Deadline: r.readDeadline(s)}
	if search.Where != nil {
		condition := r.newSearchFilter(s, snapshot, query.Deadline)
		defer condition.release()
		query.Filter = condition.decide
		query.Prefilter = condition.prefilter()
	}
	entries, err := snapshot.Search(&r.arena, query)
	if err != nil {
		return nil, err
	}
	return r.arena.ListOf(entries), nil
}

// snapshotOf returns an index. A daemon has built its indexes already. Any other program builds one when it is first searched, and
// that time does not count against the request's timeout.
func (r *Request) snapshotOf(x *plan.VectorIndex) (*nearest.Snapshot, error) {
	index := r.reader.Index(x)
	return tier.Remember(r.reader.Memo(), index, func() (*nearest.Snapshot, error) {
		if snapshot := index.Current(); snapshot != nil {
			return snapshot, nil
		}
		defer r.stopClockSince(time.Now())
		return index.Await(r.ctx)
	})
}
