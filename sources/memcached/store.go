package memcached

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"os"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// cluster is an open store.
type cluster struct {
	store.Defaults
	config
	place   placement
	guard   *remote.Guard
	clients map[string]*memcache.Client // by address
	limits  map[string]*sizeLimit       // by address
	repairs chan struct{}               // a slot for each batch of repairs under way
	// stragglerWait is how long a replica has to answer once another has.
	stragglerWait time.Duration
	serving       bool

	lifetime context.Context
	end      context.CancelFunc
}

func open(c config, env store.Environment) *cluster {
	s := &cluster{
		config: c, place: ketama(c.labels), guard: remote.NewGuard(c.Config, env),
		clients: map[string]*memcache.Client{}, limits: map[string]*sizeLimit{},
		repairs: make(chan struct{}, 2), stragglerWait: 50 * time.Millisecond, serving: env.Serving,
	}
	s.lifetime, s.end = context.WithCancel(context.Background())
	if c.modulo {
		s.place = modulo(len(c.addresses))
	}
	for _, address := range c.addresses {
		client := memcache.NewFromSelector(oneServer(address))
		client.Timeout = c.Timeout
		client.MaxIdleConns = c.MaxInFlight + remote.WritesInFlight
		s.clients[address] = client
		s.limits[address] = newSizeLimit()
	}
	return s
}

// oneServer is an address that each dial resolves anew, and the selector of a client that has no other.
type oneServer string

func (oneServer) Network() string                       { return "tcp" }
func (s oneServer) String() string                      { return string(s) }
func (s oneServer) PickServer(string) (net.Addr, error) { return s, nil }
func (s oneServer) Each(f func(net.Addr) error) error   { return f(s) }

// dropIdle closes a server's idle connections after an error, since a restart has broken them all.
func (s *cluster) dropIdle(server string, err error) (worthRetrying bool) {
	if err == nil {
		return false
	}
	s.clients[server].Close()
	s.limits[server].forget()
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (s *cluster) Scan(context.Context, store.Key) iter.Seq2[string, error] {
	return store.FailedScan(store.ErrCannotScan)
}

// Warm asks each server for a key, which is all that a proxy is sure to understand.
func (s *cluster) Warm(ctx context.Context) (failures error) {
	var probes []*replica
	for _, address := range s.addresses {
		probes = append(probes, &replica{key: "recod:warm", server: address})
	}
	answered := false
	s.reads(remote.Read, probes).Scatter(ctx, func(_ []int, _ []*memcache.Item, err error) {
		failures = errors.Join(failures, err)
		answered = answered || err == nil
	})
	if failures != nil && answered {
		return fmt.Errorf("%w: %w", store.ErrPartlyDown, failures)
	}
	return failures
}

// OnEachServer implements store.Store: any server can restart empty, unnoticed by the others.
func (s *cluster) OnEachServer(_ context.Context, name string) (keys []store.Key) {
	const triesEach = 100
	reached := map[string]bool{}
	for i := 0; len(keys) < len(s.addresses) && i < triesEach*len(s.addresses); i++ {
		key := store.Key{Name: fmt.Sprint(name, ":", i)}
		if server := s.replicasOf(0, key)[0].server; !reached[server] {
			keys = append(keys, key)
			reached[server] = true
		}
	}
	return keys
}

func (s *cluster) Close() (err error) {
	s.end()
	s.guard.Close()
	for _, client := range s.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}
