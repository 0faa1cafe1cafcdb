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

// maxIdleTime is how long the client of a Cluster's node is kept after its last write.
const maxIdleTime = 5 * time.Minute

// database is an open Redis store.
type database struct {
	store.Defaults
	guard  *remote.Guard
	client goredis.UniversalClient
	// name is the server name that the guard uses when no Cluster node applies: the address of a single server, the
	// master's name under Sentinel, or "cluster".
	name    string
	cluster *goredis.ClusterClient // nil unless the store is a Cluster
	// slotsKnown is set once the cluster client has loaded the slots. From then on it updates them in the background.
	slotsKnown atomic.Bool

	sentinels *sentinels               // nil unless the store uses Sentinel
	options   goredis.UniversalOptions // for making clients of single servers
	log       *slog.Logger

	mu      sync.Mutex
	masters map[string]*master // by server
}

func open(c config, tlsConfig *tls.Config, env store.Environment) *database {
	o := &goredis.UniversalOptions{
		Addrs:            c.addresses,
		MasterName:       c.master,
		IsClusterMode:    c.cluster,
		DB:               c.db,
		Username:         c.username,
		Password:         c.password,
		SentinelPassword: c.sentinelPassword,
		TLSConfig:        tlsConfig,
		PoolSize:         c.MaxInFlight + remote.WritesInFlight,

		// The guard sets each call's deadline, and this package decides when to retry.
		ContextTimeoutEnabled: true,
		DialTimeout:           c.Timeout,
		ReadTimeout:           c.Timeout,
		MaxRetries:            -1,
		DialerRetries:         1,

		// Proxies and old servers lack RESP3 and the newer commands of the handshake.
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if tlsConfig != nil {
		o.Dialer = dialTLS(tlsConfig, c.Timeout)
	}
	d := &database{
		guard:   remote.NewGuard(c.Config, env),
		client:  goredis.NewUniversalClient(o),
		name:    c.addresses[0],
		options: *o,
		log:     env.Logger.With("store", c.Name),
		masters: map[string]*master{},
	}
	if c.cluster {
		d.name = "cluster"
		d.cluster = d.client.(*goredis.ClusterClient)
		return d
	}
	masterClient := d.client.(*goredis.Client)
	if c.master != "" {
		d.name = c.master
		d.sentinels = &sentinels{name: c.master, storeClient: masterClient, connect: d.connect, guard: d.guard}
		for _, address := range c.addresses {
			d.sentinels.clients = append(d.sentinels.clients, d.connectSentinel(address))
		}
	}
	d.masters[d.name] = &master{client: masterClient, sentinels: d.sentinels, fixed: d.sentinels == nil, log: d.log}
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

// masterAt returns the master that sends the writes to a server. In a Cluster, the master is created on first use.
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
		if time.Since(m.usedAt) > d.options.ReadTimeout+maxIdleTime { // ReadTimeout lets the last call end first
			m.client.Close()
			delete(d.masters, server)
		}
	}
}

// Warm implements store.Store. Its read opens a connection, and makes the client load a Cluster's slots.
func (d *database) Warm(ctx context.Context) error {
	_, err := remote.Call(ctx, d.guard, remote.Read, d.name, func(ctx context.Context) (string, error) {
		_, err := d.pipeline(ctx, func(pipe goredis.Pipeliner) { pipe.Get(ctx, store.WarmKey) })
		return "", err
	})
	if isAccessDenied(err) {
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return err
}

// serverOf returns the server that holds a key, without a network call. Outside a Cluster, and until a Cluster's slots
// are known, it returns d.name.
func (d *database) serverOf(key store.Key) string {
	if d.slotsKnown.Load() {
		if node, err := d.cluster.MasterForKey(context.Background(), key.Name); err == nil {
			return node.Options().Addr
		}
	}
	return d.name
}

// pipeline sends the reads that queue adds in one round trip. An error means that the server failed. An error about one
// key stays in that key's command.
func (d *database) pipeline(ctx context.Context, queue func(goredis.Pipeliner)) ([]goredis.Cmder, error) {
	send := func() ([]goredis.Cmder, error) {
		pipe := d.client.Pipeline()
		queue(pipe)
		return pipe.Exec(ctx)
	}
	commands, err := send()
	if isDisconnect(err) { // a failover closes connections, and an idle connection can die unnoticed
		commands, err = send()
	}
	err = connectionError(err)
	if failed := slices.IndexFunc(commands, isServerFailure); err == nil && failed >= 0 {
		err = commands[failed].Err()
	}
	if d.cluster != nil && err != nil {
		d.cluster.ReloadState(ctx) // a replica may have taken over
	} else if d.cluster != nil {
		d.slotsKnown.Store(true)
	}
	return commands, withHint(err)
}

func (*database) Fits(_ store.Key, v store.Value) error {
	const maxValueBytes = 512 << 20
	if len(v.Bytes) > maxValueBytes {
		return fmt.Errorf("%w: it has %d bytes, and Redis takes %d", store.ErrTooLarge, len(v.Bytes), maxValueBytes)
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
