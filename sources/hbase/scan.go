package hbase

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"

	"github.com/recod/recod/sources/store"
)

const rowsPerPage = 2_000

// Scan fetches row keys and no values.
//
// Each page is a scan of its own, and safe to repeat. A scanner that stayed open on the server would
// skip a page that was lost with its connection.
func (t *table) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		stop := after(prefix.Name)
		for from := prefix; ; {
			rows, next, err := t.page(ctx, from, stop)
			if err != nil {
				yield("", fmt.Errorf("%s: %w", t.client.serverOf(from.Name), err))
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			from.Name = next
			if next == "" || stop != "" && next >= stop {
				return
			}
		}
	}
}

// page returns some rows of one region, and the row to go on from; that is empty at the end of the table.
func (t *table) page(ctx context.Context, from store.Key, stop string) (rows []string, next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.pageTimeout())
	defer cancel()
	message, at, err := t.client.send(ctx, from.Name, func() (hrpc.Call, error) {
		return hrpc.NewScanRangeStr(ctx, t.table, from.Name, stop, t.only(from.Column),
			hrpc.Filters(filter.NewKeyOnlyFilter(false)), hrpc.NumberOfRows(rowsPerPage), hrpc.CloseScanner(), hrpc.CacheBlocks(false))
	})
	if err != nil {
		return nil, "", err
	}
	response := message.(*pb.ScanResponse)
	for _, result := range response.Results {
		if len(result.Cell) > 0 {
			rows = append(rows, string(result.Cell[0].Row))
		}
	}
	switch {
	case len(rows) > 0:
		return rows, rows[len(rows)-1] + "\x00", nil
	case response.GetMoreResultsInRegion():
		return nil, "", fmt.Errorf("%w after %.100q", errTooSparse, from.Name)
	}
	return nil, at.stop, nil
}

// pageTimeout is longer than that of a get: the server may have many rows to pass over.
func (c config) pageTimeout() time.Duration { return 30 * c.Timeout }

var errTooSparse = errors.New("the server ran out of time passing over rows that lack the column")

// after returns the first row past all that start with prefix, or "" for the end of the table.
func after(prefix string) string {
	row := []byte(prefix)
	if len(row) > 0 {
		row[len(row)-1]++ // which cannot overflow in UTF-8
	}
	return string(row)
}
