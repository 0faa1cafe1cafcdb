// Package pool keeps stores and plugins open for as long as any version of the rules uses them.
// That is how caches, connections and compiled code outlive a reload.
package pool

import (
	"errors"
	"io"
	"slices"
	"sync"
)

// Pool holds open resources by their identity. The zero value is an empty pool.
type Pool struct {
	mu   sync.Mutex
	open map[string]*entry
}

type entry struct {
	io.Closer
	leases int // how many holds there are on the resource
}

// Lease is one user's hold on some of a pool's resources. It is not safe for concurrent use.
type Lease struct {
	pool *Pool
	held []string // identities, in the order that they were held
}

// Lease returns a lease that holds nothing yet.
func (p *Pool) Lease() *Lease { return &Lease{pool: p} }

// Hold returns the resource with this identity, which stays open at least until the lease is closed.
// Hold calls open if no lease holds the resource yet.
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

// Clone returns another lease on the same resources.
func (l *Lease) Clone() *Lease {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	for _, identity := range l.held {
		l.pool.open[identity].leases++
	}
	return &Lease{pool: l.pool, held: slices.Clone(l.held)}
}

// Close closes the resources that no other lease holds. The latest goes first, since it may use an earlier resource.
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
