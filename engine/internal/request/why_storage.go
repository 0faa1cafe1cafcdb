package request

import (
	"context"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// storageTime is how long one explanation may wait in all for the keys that its page did not read.
const storageTime = time.Second

// askedPass is the number of the pass that holds the items that the caller may be asking about.
const askedPass = pinsPass + 1

// storageReads reads what an explanation needs and its page did not. It reads each key once, straight from storage, so that a
// question changes no cache and no source's metrics. While it is a request's Observer, the request's reads go to it.
type storageReads struct {
	ctx      context.Context
	reader   *tier.Reader
	timeLeft time.Duration
	byKey    map[sharedKey]storageRead
	asked    map[*plan.Source]bool // the sources of the keys in byKey
}

type storageRead struct {
	cell *value.Cell
	err  error
}

func newStorageReads(ctx context.Context, reader *tier.Reader) *storageReads {
	return &storageReads{ctx, reader, storageTime, map[sharedKey]storageRead{}, map[*plan.Source]bool{}}
}

// Enter implements Observer.
func (*storageReads) Enter(Span) {}

// Leave implements Observer.
func (*storageReads) Leave(Span, error) {}

// Note implements Observer.
func (*storageReads) Note(Event) {}

// fill gives some of a task's rows their cells.
func (s *storageReads) fill(t *task, keyParts []string, rows []int32) {
	var unread []string
	for _, row := range rows {
		if _, isRead := s.byKey[sharedKey{t.source.Index, keyParts[row]}]; !isRead && keyParts[row] != "" {
			unread = append(unread, keyParts[row])
		}
	}
	if unread != nil {
		s.read(t.source, unread)
	}
	for _, row := range rows {
		t.cells[row] = t.source.Schema.Absent
		if read, isRead := s.byKey[sharedKey{t.source.Index, keyParts[row]}]; isRead {
			t.cells[row] = read.cell
			t.note(read.err)
		}
	}
}

func (s *storageReads) read(source *plan.Source, keyParts []string) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(s.ctx, s.timeLeft)
	defer cancel()
	cells, err := s.reader.ReadUncached(ctx, source, keyParts)
	s.timeLeft -= time.Since(began)
	if err != nil {
		cells = slices.Repeat([]*value.Cell{source.Schema.Failed}, len(keyParts))
	}
	s.asked[source] = true
	for i, keyPart := range keyParts {
		s.byKey[sharedKey{source.Index, keyPart}] = storageRead{cells[i], err}
	}
}

// withStorage runs f on a request that has ended, and then puts back the request's sources and failures. Within f, one poll
// settles a source: it keeps the value that it had for the page, or else is read from storage.
func (r *Request) withStorage(storage *storageReads, f func()) {
	before := r.schedule
	observer, composer, degraded, err := r.observer, r.composer, r.degraded, r.err
	defer func() {
		r.schedule = before
		r.observer, r.composer, r.degraded, r.err = observer, composer, degraded, err
	}()
	r.observer = storage
	r.composer = nil
	r.degraded = nil
	r.started = time.Now()
	r.round++
	r.tasks = make([]task, (1+askedPass)*len(r.plan.Sources))
	for i := range r.plan.Sources {
		if before.tasks[i].phase == settled {
			r.tasks[i] = before.tasks[i]
		}
	}
	f()
}

// askedPassOf returns a pass that holds some items, for use within withStorage.
func (r *Request) askedPassOf(ids ...string) *pass {
	p := &pass{number: askedPass}
	r.holdItems(p, ids)
	return p
}
