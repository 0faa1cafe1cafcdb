package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// longestIdle is how long the client of a Cluster's node is kept after its last write.
const longestIdle = 5 * time.Minute

// database is an open store.
type database struct {
	store.Defaults
	guard  *remote.Guard
	client goredis.UniversalClient
	// name is that of the only server or, in a Cluster, of whichever the client asks for its slots.
	name    string
	cluster *goredis.ClusterClient // nil unless it is one
	mapped  atomic.Bool            // the cluster client knows the slots, and from now on updates them in the background

	sentinels *sentinels // nil unless they name the master
	options   goredis.UniversalOptions
	log       *slog.Logger

	mu      sync.Mutex
	masters map[string]*master // by server
}

func open(c config, secure *tls.Config, env store.Environment) *database {
	o := &goredis.UniversalOptions{
		Addrs: c.addresses, MasterName: c.master, IsClusterMode: c.cluster, DB: c.db,
		Username: c.username, Password: c.password, SentinelPassword: c.sentinelPassword, TLSConfig: secure,

		// The guard decides how long a call takes, and whether there is another.
		ContextTimeoutEnabled: true, DialTimeout: c.Timeout, ReadTimeout: c.Timeout, MaxRetries: -1, DialerRetries: 1,
		PoolSize: c.MaxInFlight + remote.WritesInFlight,

		Protocol: 2, DisableIdentity: true, // proxies and old servers know no better
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if secure != nil {
		o.Dialer = dialTLS(secure, c.Timeout)
	}
	d := &database{
		guard: remote.NewGuard(c.Config, env), client: goredis.NewUniversalClient(o), name: c.addresses[0],
		options: *o, log: env.Logger.With("store", c.Name), masters: map[string]*master{},
	}
	if c.cluster {
		d.name = "cluster"
		d.cluster = d.client.(*goredis.ClusterClient)
		return d
	}
	only := d.client.(*goredis.Client)
	if c.master != "" {
		d.name = c.master
		d.sentinels = &sentinels{name: c.master, follower: only, connect: d.connect, guard: d.guard}
		for _, address := range c.addresses {
			d.sentinels.clients = append(d.sentinels.clients, d.connectSentinel(address))
		}
	}
	d.masters[d.name] = &master{client: only, sentinels: d.sentinels, fixed: d.sentinels == nil, log: d.log}
	return d
}

// connect returns a client of one server.
func (d *database) connect(address string) *goredis.Client {
	o := d.options.Simple()
	o.Addr = address
	return goredis.NewClient(o)
}

func (d *database) connectSentinel(address string) *goredis.SentinelClient {
	o := d.options.Simple()
	o.Addr = address
	o.Username = ""
	o.Password = d.options.SentinelPassword
	o.DB = 0
	return goredis.NewSentinelClient(o)
}

// masterAt returns the master that makes the writes to a server.
func (d *database) masterAt(server string) *master {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cluster == nil {
		return d.masters[server]
	}
	d.dropIdleMasters()
	if d.masters[server] == nil {
		d.masters[server] = &master{client: d.connect(server), log: d.log.With("server", server)}
	}
	d.masters[server].usedAt = time.Now()
	return d.masters[server]
}

// dropIdleMasters closes the clients of nodes that get no writes, such as those that have left the Cluster.
// The caller holds mu.
func (d *database) dropIdleMasters() {
	for server, m := range d.masters {
		if time.Since(m.usedAt) > d.options.ReadTimeout+longestIdle { // by which time its last call has ended
			m.client.Close()
			delete(d.masters, server)
		}
	}
}

// Warm connects, and learns a Cluster's slots.
func (d *database) Warm(ctx context.Context) error {
	_, err := remote.Call(ctx, d.guard, remote.Read, d.name, func(ctx context.Context) (string, error) {
		_, err := d.pipeline(ctx, func(pipe goredis.Pipeliner) { pipe.Get(ctx, "recod:warm") })
		return "", err
	})
	if isAccessDenied(err) {
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return err
}

// serverOf returns the server that has a key. Until the slots are known, that cannot be told without a call.
func (d *database) serverOf(key store.Key) string {
	if d.mapped.Load() {
		if node, err := d.cluster.MasterForKey(context.Background(), key.Name); err == nil {
			return node.Options().Addr
		}
	}
	return d.name
}

// pipeline sends reads in one round trip. Its error is the server's, and never that of one key.
func (d *database) pipeline(ctx context.Context, queue func(goredis.Pipeliner)) ([]goredis.Cmder, error) {
	send := func() ([]goredis.Cmder, error) {
		pipe := d.client.Pipeline()
		queue(pipe)
		return pipe.Exec(ctx)
	}
	commands, err := send()
	if isHangUp(err) { // as in a failover, or on a connection that died unnoticed
		commands, err = send()
	}
	err = ofConnection(err)
	if failed := slices.IndexFunc(commands, ofServer); err == nil && failed >= 0 {
		err = commands[failed].Err()
	}
	if d.cluster != nil && err != nil {
		d.cluster.ReloadState(ctx) // a replica may have taken over
	} else if d.cluster != nil {
		d.mapped.Store(true)
	}
	return commands, explain(err)
}

func (*database) Fits(_ store.Key, v store.Value) error {
	const most = 512 << 20
	if len(v.Bytes) > most {
		return fmt.Errorf("%w: it has %d bytes, and Redis takes %d", store.ErrTooLarge, len(v.Bytes), most)
	}
	return nil
}

func (d *database) Close() error {
	d.guard.Close()
	err := d.client.Close()
	if d.cluster != nil {
		for _, m := range d.masters {
			err = errors.Join(err, m.client.Close())
		}
	}
	if d.sentinels != nil {
		for _, client := range d.sentinels.clients {
			err = errors.Join(err, client.Close())
		}
	}
	return err
}
