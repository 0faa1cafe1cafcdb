package redis

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

// database is an open store.
type database struct {
	guard  *remote.Guard
	client goredis.UniversalClient
	// name is that of the only server or, in a Cluster, of whichever the client asks for its slots.
	name    string
	cluster *goredis.ClusterClient // nil unless it is one
	mapped  atomic.Bool            // the cluster client knows the slots, and from now on updates them in the background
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
	d := &database{guard: remote.NewGuard(c.Config, env), client: goredis.NewUniversalClient(o), name: c.addresses[0]}
	if c.master != "" {
		d.name = c.master
	} else if c.cluster {
		d.name, d.cluster = "cluster", d.client.(*goredis.ClusterClient)
	}
	return d
}

// Warm connects, and learns a Cluster's slots.
func (d *database) Warm(ctx context.Context) error {
	_, err := remote.Call(ctx, d.guard, remote.Read, d.name, func(ctx context.Context) (string, error) {
		_, err := d.pipeline(ctx, func(pipe goredis.Pipeliner) { pipe.Get(ctx, "recod:warm") })
		return "", err
	})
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

// pipeline sends commands in one round trip. Its error is the server's, and never that of one key.
func (d *database) pipeline(ctx context.Context, queue func(goredis.Pipeliner)) ([]goredis.Cmder, error) {
	pipe := d.client.Pipeline()
	queue(pipe)
	commands, err := pipe.Exec(ctx)
	if !ofServer(err) {
		err = nil
	}
	for _, command := range commands {
		if err == nil && ofServer(command.Err()) {
			err = command.Err()
		}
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
	return d.client.Close()
}
