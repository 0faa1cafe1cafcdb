package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

const keysPerRead = 2_000

// Read implements store.Store. It reads the table and runs each query at the same time.
func (d *database) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	byQuery := map[store.QueryRef][]int{}
	for i, key := range keys {
		byQuery[key.Query] = append(byQuery[key.Query], i)
	}
	var delivering sync.Mutex
	deliverAlone := func(answers []store.Answer) {
		delivering.Lock()
		defer delivering.Unlock()
		deliver(answers)
	}
	var all sync.WaitGroup
	for query, positions := range byQuery {
		read := d.readStored
		if query.IsSet() {
			read = d.readQueried
		}
		all.Go(func() { readSome(ctx, read, keys, positions, deliverAlone) })
	}
	all.Wait()
}

// readSome has read answer the keys at some positions.
func readSome(ctx context.Context, read func(context.Context, []store.Key, func([]store.Answer)), keys []store.Key, positions []int, deliver func([]store.Answer)) {
	chosen := make([]store.Key, len(positions))
	for i, at := range positions {
		chosen[i] = keys[at]
	}
	read(ctx, chosen, func(answers []store.Answer) {
		for i := range answers {
			answers[i].At = positions[answers[i].At]
		}
		deliver(answers)
	})
}

func (d *database) readStored(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	d.readWith(ctx, keys, d.readTable, deliver)
}

// reader reads some keys on one connection.
type reader func(context.Context, *pgx.Conn, []store.Key) ([]store.Result, error)

// readWith reads keys in guarded calls. An error that is no outage fails the call's keys, but does not count
// against the server. So one faulty statement opens no circuit breaker for the others.
func (d *database) readWith(ctx context.Context, keys []store.Key, read reader, deliver func([]store.Answer)) {
	remote.ReadBatch(ctx, remote.Batch[store.Key, store.Result]{
		Guard: d.guard, Operation: remote.Read, Items: keys, PerCall: keysPerRead,
		Server: func(store.Key) string { return d.server },
		Call: func(ctx context.Context, _ string, keys []store.Key) ([]store.Result, error) {
			return withConnection(ctx, d.readers, func(c *pgx.Conn) ([]store.Result, error) {
				results, err := read(ctx, c, keys)
				if err != nil && !isOutage(c, err) {
					return slices.Repeat([]store.Result{{Err: err}}, len(keys)), nil
				}
				return results, err
			})
		},
	}, deliver)
}

// readTable reads keys from recod's own table.
func (d *database) readTable(ctx context.Context, c *pgx.Conn, keys []store.Key) ([]store.Result, error) {
	results := make([]store.Result, len(keys))
	if found, err := d.table.exists(ctx, c); !found {
		return results, err
	}
	rowKeys := make([][]byte, len(keys))
	for i, key := range keys {
		rowKeys[i] = rowKey(key.Name)
	}
	largest := cmp.Or(d.env.MaxValueBytes, maxValueBytes)
	byKey := make(map[string]store.Result, len(keys))
	err := run(ctx, c, statement{
		sql:  d.table.sql("select key, case when octet_length(value) <= $2 then value end from TABLE t where key = any($1) and " + isLive),
		args: []argument{arrayArgument(rowKeys), {pgtype.Int8OID, largest}},
		row: func(columns [][]byte) error {
			result := store.Result{Value: store.Value{Bytes: bytes.Clone(columns[1])}, Found: true}
			if columns[1] == nil {
				result = store.Result{Err: fmt.Errorf("%w: the value has more than the %d bytes that this process may read", store.ErrTooLarge, largest)}
			}
			byKey[string(columns[0])] = result
			return nil
		},
	})
	for i, key := range rowKeys {
		results[i] = byKey[string(key)]
	}
	return results, err
}
