// Package pool keeps stores and plugins open for as long as any version of the rules uses them.
// That is how caches, connections and compiled code outlive a reload.
package pool

import (
	"errors"
	"io"
	"slices"
	"sync"
)

// Pool holds open things by their identity. Its zero value is empty.
type Pool struct {
	mu   sync.Mutex
	open map[string]*entry
}

type entry struct {
	io.Closer
	leases int
}

// Lease is one user's hold on some of a pool's things. It is not safe for concurrent use.
type Lease struct {
	pool *Pool
	held []string
}

// Lease returns a lease that holds nothing yet.
func (p *Pool) Lease() *Lease { return &Lease{pool: p} }

// Hold returns the thing with this identity, which stays open at least until the lease is closed.
// It calls open if no lease holds it.
func (l *Lease) Hold(identity string, open func() (io.Closer, error)) (io.Closer, error) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open[identity] == nil {
		opened, err := open()
		if err != nil {
			return nil, err
		}
		if p.open == nil {
			p.open = map[string]*entry{}
		}
		p.open[identity] = &entry{Closer: opened}
	}
	p.open[identity].leases++
	l.held = append(l.held, identity)
	return p.open[identity].Closer, nil
}

// Close closes what no other lease holds: the latest first, since it may use the earlier.
func (l *Lease) Close() (err error) {
	for _, unused := range l.release() {
		err = errors.Join(err, unused.Close())
	}
	return err
}

func (l *Lease) release() (unused []io.Closer) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, identity := range slices.Backward(l.held) {
		p.open[identity].leases--
		if p.open[identity].leases == 0 {
			unused = append(unused, p.open[identity].Closer)
			delete(p.open, identity)
		}
	}
	l.held = nil
	return unused
}
