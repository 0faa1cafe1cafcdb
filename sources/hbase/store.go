package hbase

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"
	"golang.org/x/sync/errgroup"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

const (
	rowsPerRead    = 512
	rowsPerWrite   = 64
	maxRowKeyBytes = 32_000 // HBase's limit of 32,767, less what a lookup in hbase:meta adds to the key
	maxCellBytes   = 10 << 20
)

// table is an open HBase store.
type table struct {
	store.Defaults
	config
	guard  *remote.Guard
	client *client
}

func open(c config, env store.Environment) *table {
	return &table{config: c, guard: remote.NewGuard(c.Config, env), client: newClient(c)}
}

func (t *table) Close() error {
	t.client.close()
	t.guard.Close()
	return nil
}

func (t *table) Fits(key store.Key, v store.Value) error {
	if len(key.Name) > maxRowKeyBytes {
		return fmt.Errorf("%w: the row key has %d bytes, and the limit is %d", store.ErrTooLarge, len(key.Name), maxRowKeyBytes)
	}
	if room := maxCellBytes - 1024 - len(key.Name); len(v.Bytes) > room {
		return fmt.Errorf("%w: it has %d bytes, and a cell has room for %d", store.ErrTooLarge, len(v.Bytes), room)
	}
	return nil
}

func (t *table) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	remote.ReadBatch(ctx, batch(t, remote.Read, rowsPerRead, keys, func(key store.Key) string { return key.Name },
		func(ctx context.Context, key store.Key) (store.Result, error) {
			cell, err := t.cell(ctx, key)
			if err != nil {
				return store.Result{Err: err}, err
			}
			return resultOf(cell), nil
		}), deliver)
}

// resultOf converts a key's newest cell, which is nil for an absent key.
func resultOf(cell *pb.Cell) store.Result {
	return store.Result{Value: store.Value{Bytes: cell.GetValue()}, Found: cell != nil}
}

func (t *table) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	return remote.WriteBatch(ctx, batch(t, remote.Write, rowsPerWrite, writes, func(w store.Write) string { return w.Name },
		func(ctx context.Context, w store.Write) (store.Outcome, error) {
			done, err := t.write(ctx, w)
			return store.Outcome{Done: done && err == nil, Err: err}, err
		}))
}

// batch returns a remote.Batch that calls do for each item in a separate goroutine, because gohbase combines concurrent
// calls into one RPC. An item's error is in its result. An outage also fails the whole call.
func batch[Item, Result any](t *table, o remote.Operation, perCall int, items []Item, row func(Item) string,
	do func(context.Context, Item) (Result, error),
) remote.Batch[Item, Result] {
	return remote.Batch[Item, Result]{
		Guard: t.guard, Operation: o, Items: items, PerCall: perCall,
		Server: func(item Item) string { return t.client.serverOf(row(item)) },
		Call: func(ctx context.Context, _ string, items []Item) ([]Result, error) {
			var group errgroup.Group
			results := make([]Result, len(items))
			for i, item := range items {
				group.Go(func() (err error) {
					results[i], err = do(ctx, item)
					if !isOutage(err) {
						return nil
					}
					return err
				})
			}
			return results, group.Wait()
		},
	}
}

// splitColumn splits FAMILY:QUALIFIER. An empty column means the store's default column.
func (t *table) splitColumn(column string) (family, qualifier string) {
	family, qualifier, _ = strings.Cut(cmp.Or(column, t.column), ":")
	return family, qualifier
}

// selectColumn returns the option that restricts a get or a scan to one column.
func (t *table) selectColumn(column string) func(hrpc.Call) error {
	family, qualifier := t.splitColumn(column)
	return hrpc.Families(map[string][]string{family: {qualifier}})
}

// cell returns the newest cell of a key, or nil.
func (t *table) cell(ctx context.Context, key store.Key) (*pb.Cell, error) {
	if len(key.Name) > maxRowKeyBytes { // so long a key cannot have been stored
		return nil, nil
	}
	answer, _, err := t.client.send(ctx, key.Name, func() (hrpc.Call, error) {
		return hrpc.NewGetStr(ctx, t.table, key.Name, t.selectColumn(key.Column))
	})
	if err != nil {
		return nil, err
	}
	cells := answer.(*pb.GetResponse).GetResult().GetCell()
	if len(cells) == 0 {
		return nil, nil
	}
	return cells[0], nil
}

// Warm implements store.Store. It locates each region of the table, and connects to the region's server.
func (t *table) Warm(ctx context.Context) error {
	for row := ""; ; {
		next, err := remote.Call(ctx, t.guard, remote.Read, t.quorum, func(ctx context.Context) (string, error) {
			return t.probe(ctx, row)
		})
		if err != nil && row != "" {
			return fmt.Errorf("%w, or it has too many regions to find at once: %w", store.ErrPartlyDown, err)
		}
		if err != nil || next == "" {
			return err
		}
		row = next
	}
}

// probe reads a row in order to locate the row's region. It returns the first row of the next region, or "" after the
// last region.
func (t *table) probe(ctx context.Context, row string) (next string, err error) {
	row = cmp.Or(row, "\x00") // HBase refuses an empty row key
	_, loc, err := t.client.send(ctx, row, func() (hrpc.Call, error) {
		get, err := hrpc.NewGetStr(ctx, t.table, row, t.selectColumn(""))
		if err != nil {
			return nil, err
		}
		get.ExistsOnly()
		return get, nil
	})
	if err != nil {
		return "", err
	}
	return loc.stop, nil
}
