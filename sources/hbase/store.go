package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

const (
	rowsPerRead   = 512
	rowsPerWrite  = 64
	mostRowBytes  = 32_000 // HBase's 32,767, less what a look-up of the region adds
	mostCellBytes = 10 << 20
)

// table is an open store.
type table struct {
	config
	guard    *remote.Guard
	client   atomic.Pointer[client]
	checking atomic.Bool // the client is under suspicion
	regions  regions
	found    atomic.Bool // the ZooKeeper has led to an HBase
	finding  singleflight.Group

	lifetime context.Context
	end      context.CancelFunc
}

func open(c config, env store.Environment) *table {
	t := &table{config: c, guard: remote.NewGuard(c.Config, env)}
	t.lifetime, t.end = context.WithCancel(context.Background())
	t.client.Store(c.connect())
	return t
}

func (t *table) Close() error {
	t.end()
	t.client.Load().Close() // which ends any write that is stuck on its connection
	t.guard.Close()
	t.client.Load().Close() // in case another has taken over meanwhile
	return nil
}

func (t *table) Fits(key store.Key, v store.Value) error {
	if len(key.Name) > mostRowBytes {
		return fmt.Errorf("%w: the row key has %d bytes, and the limit is %d", store.ErrTooLarge, len(key.Name), mostRowBytes)
	}
	if most := mostCellBytes - 1024 - len(key.Name); len(v.Bytes) > most {
		return fmt.Errorf("%w: it has %d bytes, and a cell has room for %d", store.ErrTooLarge, len(v.Bytes), most)
	}
	return nil
}

func (t *table) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	remote.ReadBatch(ctx, batch(t, remote.Read, rowsPerRead, keys, func(key store.Key) string { return key.Name },
		func(ctx context.Context, key store.Key) (store.Result, error) {
			result := t.get(ctx, key)
			return result, result.Err
		}), deliver)
}

func (t *table) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	return remote.WriteBatch(ctx, batch(t, remote.Write, rowsPerWrite, writes, func(w store.Write) string { return w.Name },
		func(ctx context.Context, w store.Write) (store.Outcome, error) {
			done, err := t.write(ctx, w)
			return store.Outcome{Done: done && err == nil, Err: t.explain(err)}, err
		}))
}

// batch does each item on a goroutine of its own, which is how gohbase gets them into one RPC.
// An item's result holds its error, which also fails the call if it is the server's.
func batch[Item, Result any](t *table, o remote.Operation, perCall int, items []Item, row func(Item) string,
	do func(context.Context, Item) (Result, error),
) remote.Batch[Item, Result] {
	return remote.Batch[Item, Result]{
		Guard: t.guard, Operation: o, Items: items, PerCall: perCall,
		Server: func(item Item) string { return t.serverOf(row(item)) },
		Call: func(ctx context.Context, _ string, items []Item) ([]Result, error) {
			if err := t.findHBase(ctx); err != nil {
				return nil, err
			}
			var group errgroup.Group
			results := make([]Result, len(items))
			for i, item := range items {
				group.Go(func() (err error) {
					if results[i], err = do(ctx, item); !ofServer(err) {
						return nil
					}
					t.suspect(row(item))
					return t.explain(err)
				})
			}
			return results, group.Wait()
		},
	}
}

// ofServer tells an outage from an exception, such as that for one tier's misspelt column family.
func ofServer(err error) bool {
	causes := []error{context.DeadlineExceeded, gohbase.ErrClientClosed, gohbase.ErrCannotFindRegion, gohbase.TableNotFound}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// explain names a table that is missing, and cuts the stack trace from a Java exception.
func (t *table) explain(err error) error {
	switch {
	case errors.Is(err, gohbase.TableNotFound):
		return fmt.Errorf("%w: %s", gohbase.TableNotFound, t.table)
	case err == nil || ofServer(err):
		return err
	}
	const java = "org.apache.hadoop.hbase."
	message, _, _ := strings.Cut(err.Error(), "\n\tat ")
	if at := strings.LastIndex(message, java); at >= 0 {
		message = message[at+len(java):]
	}
	message, _, _ = strings.Cut(message, " in region ") // which goes on to describe the whole table
	return fmt.Errorf("%.200s", strings.Join(strings.Fields(message), " "))
}

func (t *table) split(column string) (family, qualifier string) {
	family, qualifier, _ = strings.Cut(cmp.Or(column, t.column), ":")
	return family, qualifier
}

func (t *table) only(column string) func(hrpc.Call) error {
	family, qualifier := t.split(column)
	return hrpc.Families(map[string][]string{family: {qualifier}})
}

func (t *table) get(ctx context.Context, key store.Key) store.Result {
	if t.Fits(key, store.Value{}) != nil { // so it cannot be there
		return store.Result{}
	}
	get, err := hrpc.NewGetStr(ctx, t.table, key.Name, t.only(key.Column))
	if err != nil {
		return store.Result{Err: err}
	}
	row, err := t.client.Load().Get(get)
	if err != nil {
		return store.Result{Err: t.explain(err)}
	}
	if t.regions.learn(get); len(row.Cells) == 0 {
		return store.Result{}
	}
	return store.Result{Value: store.Value{Bytes: row.Cells[0].Value}, Found: true}
}

func (t *table) write(ctx context.Context, w store.Write) (done bool, err error) {
	if err := t.Fits(w.Key, w.Value); err != nil {
		return false, err
	}
	family, qualifier := t.split(w.Column)
	c, cell := t.client.Load(), map[string]map[string][]byte{family: {qualifier: w.Bytes}}
	if w.Op == store.Delete {
		before := t.get(ctx, w.Key)
		deletion, err := hrpc.NewDelStr(ctx, t.table, w.Name, cell)
		if err := cmp.Or(err, before.Err); err != nil {
			return false, err
		}
		_, err = c.Delete(deletion)
		time.Sleep(2 * time.Millisecond) // a deletion also hides later puts of the same millisecond
		return before.Found, err
	}
	// It gets no TTL: when a cell expires, a version that it replaced can show again.
	put, err := hrpc.NewPutStr(ctx, t.table, w.Name, cell)
	if err != nil {
		return false, err
	}
	if w.Op == store.Swap {
		return c.CheckAndPut(put, family, qualifier, w.Old)
	}
	_, err = c.Put(put)
	return true, err
}
