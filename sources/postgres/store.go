package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// database is an open PostgreSQL store.
type database struct {
	store.Defaults
	config
	env   store.Environment
	guard *remote.Guard
	// Writes have their own connections, so that those which wait for a lock hold up no read.
	readers, writers *pgxpool.Pool
	table            *table
	prepared         sync.Map // a *prepared for each store.QueryRef

	startSweeping, stopSweeping func()
}

func open(c config, env store.Environment) (store.Store, error) {
	c.pool = c.pool.Copy()
	connection := c.pool.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, c.Timeout)
	connection.RuntimeParams["client_encoding"] = "UTF8"
	connection.RuntimeParams["application_name"] = cmp.Or(connection.RuntimeParams["application_name"], "recod")
	// A ping would cost a round trip. withConnection deals with a connection that has died.
	c.pool.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }

	d := &database{config: c, env: env, guard: remote.NewGuard(c.Config, env), table: newTable(c.tableName)}
	var err error
	d.writers, err = c.newPool(c.connections / 3)
	if err != nil {
		return nil, err
	}
	d.readers, err = c.newPool(c.connections - c.connections/3)
	if err != nil {
		d.writers.Close()
		return nil, err
	}
	sweeping, stop := context.WithCancel(context.Background())
	d.stopSweeping = stop
	d.startSweeping = sync.OnceFunc(func() { d.guard.Go(func() { d.keepSweeping(sweeping) }) })
	return d, nil
}

func (c config) newPool(size int) (*pgxpool.Pool, error) {
	settings := c.pool.Copy()
	settings.MaxConns = int32(size)
	return pgxpool.NewWithConfig(context.Background(), settings)
}

func (d *database) Close() error {
	d.stopSweeping()
	d.guard.Close()
	closed := make(chan struct{})
	go func() {
		d.readers.Close()
		d.writers.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(d.Timeout): // pgx takes 15 seconds to give up on a server that hangs.
	}
	return nil
}

// longTimeout is the timeout of one step of a scan or a load, which may have many rows to go through.
func (c config) longTimeout() time.Duration { return 30 * c.Timeout }

// withConnection calls use with a connection from a pool. If that connection turns out to be dead, the others probably are too, as
// after a restart. So withConnection drops them all, and calls use once more.
func withConnection[T any](ctx context.Context, pool *pgxpool.Pool, use func(*pgx.Conn) (T, error)) (result T, err error) {
	isDead := false
	attempt := func(c *pgxpool.Conn) (err error) {
		result, err = use(c.Conn())
		isDead = isOutage(c.Conn(), err) && ctx.Err() == nil
		return err
	}
	err = pool.AcquireFunc(ctx, attempt)
	if isDead {
		pool.Reset()
		err = pool.AcquireFunc(ctx, attempt)
	}
	return result, withRealCause(err)
}

// isOutage reports whether an error shows that a connection has failed, and is not about one statement or its rows.
func isOutage(c *pgx.Conn, err error) bool {
	_, isAboutRows := errors.AsType[rowError](err)
	return err != nil && c.IsClosed() && !isAboutRows
}

// ask makes one guarded call that only reads.
func ask[T any](ctx context.Context, d *database, use func(context.Context, *pgx.Conn) (T, error)) (T, error) {
	return remote.Call(ctx, d.guard, remote.Read, d.server, func(ctx context.Context) (T, error) {
		return withConnection(ctx, d.readers, func(c *pgx.Conn) (T, error) { return use(ctx, c) })
	})
}

// withOwnConnection calls use with a connection that is in no pool, for a transaction that lasts as long as its caller takes.
func (d *database) withOwnConnection(ctx context.Context, use func(*pgx.Conn) error) error {
	c, err := pgx.ConnectConfig(ctx, d.pool.ConnConfig)
	if err != nil {
		return withRealCause(err)
	}
	defer c.Close(ctx)
	return use(c)
}

// Warm implements store.Store. It creates nothing.
func (d *database) Warm(ctx context.Context) error {
	_, err := ask(ctx, d, d.table.exists)
	const invalidAuthorization, noSuchDatabase = "28", "3D000"
	if code := codeOf(err); strings.HasPrefix(code, invalidAuthorization) || code == noSuchDatabase {
		return fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return err
}

// Epoch implements store.Store. A standby that is promoted, or a backup that is recovered, may lack the latest writes. Either starts
// a new timeline. A restart loses nothing.
func (d *database) Epoch(ctx context.Context) (string, error) {
	// The control file learns of a new timeline only at the next checkpoint, so a primary goes by the name of its WAL file.
	const sql = `select system_identifier || ' ' || case
			when pg_is_in_recovery() then (select lpad(upper(to_hex(timeline_id)), 8, '0') from pg_control_checkpoint())
			else left(pg_walfile_name(pg_current_wal_lsn()), 8)
		end from pg_control_system()`
	return ask(ctx, d, func(ctx context.Context, c *pgx.Conn) (epoch string, err error) {
		err = run(ctx, c, statement{sql: sql, row: into(&epoch)})
		return epoch, err
	})
}

// codeOf returns the SQLSTATE of an error that the server sent, or "".
func codeOf(err error) string {
	if sent, ok := errors.AsType[*pgconn.PgError](err); ok {
		return sent.Code
	}
	return ""
}
