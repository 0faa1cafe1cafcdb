package tier

import (
	"slices"
	"sync"

	"github.com/recod/recod/rules/plan"
)

// readers lists the open Readers of a pool. There are several while a reload is under way.
type readers struct {
	mu  sync.Mutex
	all []*Reader // replaced at each change, so that list need not copy it
}

func (rs *readers) add(r *Reader) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.all = append(slices.Clip(rs.all), r)
}

// removeOf drops the Readers that were made with the given lease.
func (rs *readers) removeOf(lease *Lease) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.all = slices.DeleteFunc(slices.Clone(rs.all), func(r *Reader) bool { return r.lease == lease })
}

func (rs *readers) list() []*Reader {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.all
}

// invalidateInOtherReaders tells the node's other Readers about a write that was made under r's rules. A reload can
// install new rules while an event waits for its store, and the next page then comes from the new rules.
func (r *Reader) invalidateInOtherReaders(written *plan.Source, keyPart string) {
	for _, other := range r.pool.readers.list() {
		if other == r {
			continue
		}
		for _, s := range other.sources {
			for _, own := range s.keyPartsReading(written, keyPart) {
				s.invalidate(own, true) // The write cleared only the shared caches that its own rules name.
			}
		}
	}
}

// keyPartsReading returns the key parts by which s reads a value that a source, perhaps of other rules, has written.
// s is nil for a computed source, which reads none.
func (s *source) keyPartsReading(written *plan.Source, keyPart string) (own []string) {
	if s == nil {
		return nil
	}
	for _, writes := range written.Storage {
		for _, reads := range s.Storage {
			if reads.Store.Origin().Name != writes.Store.Origin().Name || reads.Query != writes.Query {
				continue
			}
			if read, ok := reads.Key.KeyPartOf(writes.Key.Key(keyPart)); ok {
				own = append(own, read)
			}
		}
	}
	return own
}
