package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recod/recod/sources/store"
)

const keysPerPage = 1_000

var errStopped = errors.New("the caller has stopped")

// Scan implements store.Store.
func (d *database) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		visit := func(l store.Listing) error {
			if strings.HasPrefix(l.Name, prefix.Name) && !yield(l.Name, nil) {
				return errStopped
			}
			return nil
		}
		var err error
		if prefix.Query.IsSet() {
			err = d.listQueried(ctx, prefix.Query.Get(), visit)
		} else {
			err = d.listFrom(ctx, prefix.Name, visit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield("", err)
		}
	}
}

// List implements store.Store.
func (d *database) List(ctx context.Context, visit func(store.Listing) error) error {
	return d.listFrom(ctx, "", visit)
}

// listFrom visits at least the keys that have a prefix. It holds no connection between pages.
func (d *database) listFrom(ctx context.Context, prefix string, visit func(store.Listing) error) error {
	start := []byte(prefix[:min(len(prefix), keptKeyBytes)])
	// No row key that has the prefix is beyond this one.
	end := append(bytes.Clone(start), bytes.Repeat([]byte{0xff}, 2*keptKeyBytes)...)
	for {
		page, err := d.page(ctx, start, end)
		if err != nil {
			return fmt.Errorf("%s: %w", d.server, err)
		}
		for _, listing := range page {
			if err := visit(listing); err != nil {
				return err
			}
		}
		if len(page) < keysPerPage {
			return nil
		}
		start = append(rowKey(page[len(page)-1].Name), 0)
	}
}

// page returns the first keys whose row keys are from start to end. It gives each expiry by this process's clock.
func (d *database) page(ctx context.Context, start, end []byte) ([]store.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, d.longTimeout())
	defer cancel()
	return withConnection(ctx, d.readers, func(c *pgx.Conn) (page []store.Listing, _ error) {
		if found, err := d.table.exists(ctx, c); !found {
			return nil, err
		}
		err := run(ctx, c, statement{
			sql: d.table.sql(`select coalesce(long_key, key), (1000 * extract(epoch from expires - statement_timestamp()))::bigint::text
				from TABLE t where key between $1 and $2 and ` + isLive + " order by key limit " + strconv.Itoa(keysPerPage)),
			args: []argument{bytesArgument(start), bytesArgument(end)},
			row: func(columns [][]byte) error {
				listing := store.Listing{Name: string(columns[0])}
				if left, err := strconv.ParseInt(string(columns[1]), 10, 64); err == nil {
					listing.Expires = time.Now().Add(time.Duration(left) * time.Millisecond)
				}
				page = append(page, listing)
				return nil
			},
		})
		return page, err
	})
}
