package tier

import (
	"cmp"
	"context"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// scanBatch is how many records ScanRecords reads in one call. Requests share the stores' timeouts and circuit breakers, so
// a call must be no larger than theirs.
const scanBatch = 200

// uncached is like Lease.uncached, but uses the stores that the Reader has opened. So it is safe while requests run.
func (r *Reader) uncached(planned *plan.Source) uncached {
	s := r.sources[planned.Index]
	u := uncached{source: s.Source}
	for _, tier := range s.storage {
		u.stores = append(u.stores, tier.store)
	}
	return u
}

// ReadUncached returns a cell for each key part, straight from a source's storage. It neither reads nor fills a cache, and is
// not counted in the source's metrics.
func (r *Reader) ReadUncached(ctx context.Context, s *plan.Source, keyParts []string) ([]*value.Cell, error) {
	return r.uncached(s).read(ctx, keyParts)
}

// SampleKeyParts returns the first few key parts that a source's storage lists before ctx ends. A store that fails adds none.
func (r *Reader) SampleKeyParts(ctx context.Context, s *plan.Source, most int) (keyParts []string) {
	for keyPart, err := range r.uncached(s).keyParts(ctx, r.plan) {
		if err == nil && !slices.Contains(keyParts, keyPart) {
			keyParts = append(keyParts, keyPart)
		}
		if len(keyParts) == most {
			break
		}
	}
	return keyParts
}

// ScanRecords reads some fields of each stored record of a source, as ReadUncached does, until visit returns false. It may
// visit a record more than once. A record that cannot be decoded has a failed cell.
func (r *Reader) ScanRecords(ctx context.Context, s *plan.Source, fields []value.Field, visit func(keyPart string, record *value.Cell) bool) error {
	u := r.uncached(s).withFields(fields...)
	var batch []string
	visitBatch := func() (more bool, _ error) {
		cells, err := u.read(ctx, batch)
		for i, cell := range cells {
			if cell.State != value.Absent && !visit(batch[i], cell) {
				return false, nil
			}
		}
		batch = batch[:0]
		return err == nil, err
	}
	var listingErr error
	for keyPart, err := range u.keyParts(ctx, r.plan) {
		if err != nil { // The keys so far, and those of the other tiers, can still be visited.
			listingErr = cmp.Or(listingErr, err)
			continue
		}
		batch = append(batch, keyPart)
		if len(batch) < scanBatch {
			continue
		}
		if more, err := visitBatch(); !more {
			return err
		}
	}
	_, err := visitBatch()
	return cmp.Or(err, listingErr)
}
