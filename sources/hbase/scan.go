package hbase

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/recod/recod/internal/store"
)

// Scan fetches row keys and no values.
func (t *table) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		// A scan has one context for all its calls, and gohbase retries for as long as that lasts.
		// A page takes longer than a get: the server may have many rows to pass over.
		patience := 30 * t.Timeout
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer in %v", patience)) })
		defer watchdog.Stop()

		scan, err := hrpc.NewScanRangeStr(ctx, t.table, prefix.Name, after(prefix.Name),
			t.only(prefix.Column), hrpc.Filters(filter.NewKeyOnlyFilter(false)), hrpc.NumberOfRows(1000), hrpc.CacheBlocks(false))
		if err != nil {
			yield("", err)
			return
		}
		scanner := t.client.Load().Scan(scan)
		defer scanner.Close()
		for {
			row, err := scanner.Next()
			switch {
			case ctx.Err() != nil:
				yield("", context.Cause(ctx))
				return
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield("", t.explain(err))
				return
			case len(row.Cells) > 0 && !yield(string(row.Cells[0].Row), nil):
				return
			}
			watchdog.Reset(patience)
		}
	}
}

// after returns the first row past all that start with prefix, or "" for the end of the table.
func after(prefix string) string {
	row := []byte(prefix)
	if len(row) > 0 {
		row[len(row)-1]++ // which cannot overflow in UTF-8
	}
	return string(row)
}
