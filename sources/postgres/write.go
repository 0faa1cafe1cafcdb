package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

const (
	writesPerCall = 1_000
	// maxValueBytes leaves room for a value and the one that it replaces in a message, which PostgreSQL limits to 1 GiB.
	maxValueBytes = 256 << 20
)

// Each statement that writes locks its rows in the order of their keys, and has a transaction to itself. So no two can deadlock.
const (
	// givenWrites is a table of the writes that argumentsOf binds.
	givenWrites = "unnest($1, $2, $3, $4, $5, $6) w (key, long_key, value, ttl, is_swap, old)"
	expiryOfW   = "statement_timestamp() + nullif(w.ttl, 0) * interval '1 millisecond'"
	lockedKeys  = "array(select key from TABLE where key = any($1) order by key for update)"

	// A table w of writes goes between these two.
	upsertFrom = "insert into TABLE as t select key, long_key, value, " + expiryOfW + " from "
	orReplace  = " order by key on conflict (key) do update set value = excluded.value, expires = excluded.expires"
)

// These statements return the keys of the writes that are done.
const (
	putSQL     = upsertFrom + givenWrites + orReplace + " returning key"
	addSQL     = upsertFrom + givenWrites + orReplace + " where not " + isLive + " returning key"
	replaceSQL = "update TABLE t set value = w.value, expires = " + expiryOfW + " from " + givenWrites +
		" where t.key = any(" + lockedKeys + ") and t.key = w.key and t.value = w.old and " + isLive + " returning t.key"
	deleteSQL = "delete from TABLE t where key = any(" + lockedKeys + ") returning case when " + isLive + " then key end"
)

// sqlFor returns the statement that makes a write, or "" for a Prepend, which is left to the caller.
func sqlFor(w store.Write) string {
	switch {
	case w.Op == store.Put:
		return putSQL
	case w.Op == store.Swap && w.Old == nil:
		return addSQL
	case w.Op == store.Swap:
		return replaceSQL
	case w.Op == store.Delete:
		return deleteSQL
	}
	return ""
}

func (d *database) Fits(key store.Key, v store.Value) error {
	if key.Query.IsSet() {
		return errors.New("a tier with a query is never written")
	}
	if size := len(key.Name) + len(v.Bytes); size > maxValueBytes {
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", store.ErrTooLarge, size, maxValueBytes)
	}
	return nil
}

func (d *database) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	outcomes := remote.WriteBatch(ctx, remote.Batch[store.Write, store.Outcome]{
		Guard: d.guard, Operation: remote.Write, Items: writes, PerCall: writesPerCall,
		Server: func(store.Write) string { return d.server },
		Call: func(ctx context.Context, _ string, writes []store.Write) ([]store.Outcome, error) {
			return withConnection(ctx, d.writers, func(c *pgx.Conn) ([]store.Outcome, error) { return d.write(ctx, c, writes) })
		},
	})
	if d.env.Serving && slices.ContainsFunc(outcomes, func(o store.Outcome) bool { return o.Done }) {
		d.startSweeping()
	}
	return outcomes
}

// write makes some writes in one round trip.
func (d *database) write(ctx context.Context, c *pgx.Conn, writes []store.Write) ([]store.Outcome, error) {
	outcomes := make([]store.Outcome, len(writes))
	bySQL := map[string][]store.Write{}
	positions := make(map[string]int, len(writes))
	for i, w := range writes {
		outcomes[i].Err = d.Fits(w.Key, w.Value)
		if sql := sqlFor(w); sql != "" && outcomes[i].Err == nil {
			bySQL[sql] = append(bySQL[sql], w)
			positions[string(rowKey(w.Name))] = i
		}
	}
	if found, err := d.prepareTable(ctx, c, bySQL); !found || err != nil || len(bySQL) == 0 {
		return outcomes, err
	}
	markDone := func(columns [][]byte) error {
		if key := columns[0]; key != nil {
			outcomes[positions[string(key)]].Done = true
		}
		return nil
	}
	var statements []statement
	for sql, alike := range bySQL {
		change := statement{sql: d.table.sql(sql), args: argumentsOf(alike), row: markDone}
		statements = append(statements, beginWrite, stopAfter(d.Timeout), durably, change, commit)
	}
	return outcomes, run(ctx, c, statements...)
}

// prepareTable reports whether the table exists, after creating it if one of the writes adds a key.
func (d *database) prepareTable(ctx context.Context, c *pgx.Conn, bySQL map[string][]store.Write) (bool, error) {
	if bySQL[putSQL] != nil || bySQL[addSQL] != nil {
		return true, d.table.create(ctx, c)
	}
	found, err := d.table.exists(ctx, c)
	if !found && err == nil && bySQL[replaceSQL] != nil { // This is how `check --connect` asks whether events could be stored.
		err = d.table.checkCreatable(ctx, c)
	}
	return found, err
}

// argumentsOf returns the arguments of givenWrites.
func argumentsOf(writes []store.Write) []argument {
	var keys, longKeys, values, olds [][]byte
	var ttls []int64
	var areSwaps []bool
	for _, w := range writes {
		value := w.Bytes
		if value == nil { // nil would be NULL
			value = []byte{}
		}
		keys = append(keys, rowKey(w.Name))
		longKeys = append(longKeys, longKey(w.Name))
		values = append(values, value)
		ttls = append(ttls, (max(w.TTL, 0) + time.Millisecond - 1).Milliseconds())
		areSwaps = append(areSwaps, w.Op == store.Swap)
		olds = append(olds, w.Old)
	}
	return []argument{
		arrayArgument(keys), arrayArgument(longKeys), arrayArgument(values),
		{pgtype.Int8ArrayOID, ttls}, {pgtype.BoolArrayOID, areSwaps}, arrayArgument(olds),
	}
}
