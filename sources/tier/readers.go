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

// removeOf drops the Readers that were made with a lease.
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

// supersedeInOthers tells the node's other Readers of a write that r's rules made. An event can wait for its
// store while a reload puts other rules in force, and the next page then comes from those.
func (r *Reader) supersedeInOthers(written *plan.Source, keyPart string) {
	for _, other := range r.pool.readers.list() {
		if other == r {
			continue
		}
		for _, s := range other.sources {
			if s != nil {
				s.supersedeWritten(written, keyPart)
			}
		}
	}
}

// supersedeWritten supersedes the key, if any, by which s reads what a source of other rules has written.
func (s *source) supersedeWritten(written *plan.Source, keyPart string) {
	for _, writes := range written.Storage {
		for _, reads := range s.Storage {
			if reads.Store.Origin().Name != writes.Store.Origin().Name {
				continue
			}
			if own, ok := reads.Key.KeyPartOf(writes.Key.Key(keyPart)); ok {
				s.supersede(own, true) // the write cleared only the shared caches that its own rules name
			}
		}
	}
}
