package memcached

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// cluster is an open memcached store.
type cluster struct {
	store.Defaults
	config
	place   placement
	guard   *remote.Guard
	clients map[string]*memcache.Client // by address
	limits  map[string]*sizeLimit       // by address
	repairs chan struct{}               // a semaphore that limits the batches of repairs in flight
	// stragglerWait is how long a read waits for a key's other replicas once one replica has returned the key.
	stragglerWait time.Duration
	serving       bool // whether the process is a daemon

	lifetime context.Context // ends when the store is closed
	end      context.CancelFunc
}

func open(c config, env store.Environment) *cluster {
	s := &cluster{
		config:        c,
		place:         ketama(c.labels),
		guard:         remote.NewGuard(c.Config, env),
		clients:       map[string]*memcache.Client{},
		limits:        map[string]*sizeLimit{},
		repairs:       make(chan struct{}, 2),
		stragglerWait: 50 * time.Millisecond,
		serving:       env.Serving,
	}
	s.lifetime, s.end = context.WithCancel(context.Background())
	if c.modulo {
		s.place = modulo(len(c.addresses))
	}
	for _, address := range c.addresses {
		client := memcache.NewFromSelector(singleServer(address))
		client.Timeout = c.Timeout
		client.MaxIdleConns = c.MaxInFlight + remote.WritesInFlight
		s.clients[address] = client
		s.limits[address] = newSizeLimit()
	}
	return s
}

// singleServer is a memcache.ServerSelector that always picks the same address. It is also that net.Addr, and keeps the
// host name so that each dial resolves the name again.
type singleServer string

func (singleServer) Network() string                       { return "tcp" }
func (s singleServer) String() string                      { return string(s) }
func (s singleServer) PickServer(string) (net.Addr, error) { return s, nil }
func (s singleServer) Each(f func(net.Addr) error) error   { return f(s) }

// dropIdle closes a server's idle connections if err is not nil, since a restart would have broken them all. It reports
// whether the call is worth retrying, which is true for any error but a timeout.
func (s *cluster) dropIdle(server string, err error) (worthRetrying bool) {
	if err == nil {
		return false
	}
	s.clients[server].Close()
	s.limits[server].reset()
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

// Warm implements store.Store. It sends each server a get, because a proxy may support no other command.
func (s *cluster) Warm(ctx context.Context) (failures error) {
	var probes []*replica
	for _, address := range s.addresses {
		probes = append(probes, &replica{key: store.WarmKey, server: address})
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

// OnEachServer implements store.Store. Any memcached server can restart empty, unnoticed by the others, so each server
// gets a key.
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
