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

// Scan implements store.Store. It fetches row keys and no values.
//
// Each page is a separate HBase scan, and so is safe to retry. A scanner that stayed open on the server would skip a
// page that was lost with its connection.
func (t *table) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		stop := prefixEnd(prefix.Name)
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

// page returns the next row keys of one region, and the row at which the following page starts. At the end of the
// table, next is empty.
func (t *table) page(ctx context.Context, from store.Key, stop string) (rows []string, next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.pageTimeout())
	defer cancel()
	message, loc, err := t.client.send(ctx, from.Name, func() (hrpc.Call, error) {
		return hrpc.NewScanRangeStr(ctx, t.table, from.Name, stop, t.selectColumn(from.Column),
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
	return nil, loc.stop, nil
}

// pageTimeout returns the timeout for one page of a scan. A page gets longer than a get, because the server may have to
// skip many rows.
func (c config) pageTimeout() time.Duration { return 30 * c.Timeout }

var errTooSparse = errors.New("the scan timed out on the server while skipping rows that lack the column")

// prefixEnd returns the first row after all rows that start with prefix, or "" for the end of the table.
func prefixEnd(prefix string) string {
	row := []byte(prefix)
	if len(row) > 0 {
		row[len(row)-1]++ // cannot overflow, since UTF-8 has no byte 0xff
	}
	return string(row)
}
