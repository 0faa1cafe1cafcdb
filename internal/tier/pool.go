package tier

import (
	"errors"
	"fmt"
	"sync"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/sources"
)

// Pool opens stores, and keeps each open while any plan uses it. That is how caches and
// connections outlive a reload.
type Pool struct {
	DataDir string
	// Supplied are stores that their owner opens and closes.
	Supplied map[string]sources.Store

	mu   sync.Mutex
	open map[string]*pooled // by identity
}

type pooled struct {
	store  plan.OpenStore
	leases int
}

// Lease is one user's hold on some of a pool's stores. It is not safe for concurrent use.
type Lease struct {
	pool *Pool
	held []string
}

// Lease returns a lease that holds nothing yet.
func (p *Pool) Lease() *Lease { return &Lease{pool: p} }

// Open returns a store, which stays open at least until the lease is closed.
func (l *Lease) Open(s *plan.Store) (plan.OpenStore, error) {
	p := l.pool
	if supplied, ok := p.Supplied[s.Name]; ok {
		return supplied, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	identity := s.Identity()
	if p.open[identity] == nil {
		store, err := s.Config.Open(p.DataDir)
		if err != nil {
			return nil, fmt.Errorf("store %s: %w", s.Name, err)
		}
		if p.open == nil {
			p.open = map[string]*pooled{}
		}
		p.open[identity] = &pooled{store: store}
	}
	p.open[identity].leases++
	l.held = append(l.held, identity)
	return p.open[identity].store, nil
}

// Close closes the stores that no other lease holds.
func (l *Lease) Close() (err error) {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, identity := range l.held {
		if p.open[identity].leases--; p.open[identity].leases == 0 {
			err = errors.Join(err, p.open[identity].store.Close())
			delete(p.open, identity)
		}
	}
	l.held = nil
	return err
}
