package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recod/recod/sources/internal/remote"
)

const (
	sweepInterval = 5 * time.Second
	rowsPerSweep  = 1_000
)

// keepSweeping deletes the rows that have expired, until ctx ends. Each daemon that has written to the table does so.
func (d *database) keepSweeping(ctx context.Context) {
	for {
		select {
		case <-time.After(sweepInterval):
		case <-ctx.Done():
			return
		}
		for more := true; more; {
			deleted, _ := remote.Call(ctx, d.guard, remote.Write, d.server, d.sweep) // The guard logs and counts a failure.
			more = deleted == rowsPerSweep
		}
	}
}

// sweep deletes some expired rows, and returns how many. It skips locked rows, so it waits for no writer and for no other node.
func (d *database) sweep(ctx context.Context) (int, error) {
	return withConnection(ctx, d.writers, func(c *pgx.Conn) (deleted int, _ error) {
		err := run(ctx, c, beginWrite, stopAfter(d.Timeout), statement{
			sql: d.table.sql(`delete from TABLE where key = any(array(select key from TABLE where expires <= statement_timestamp()
				order by expires limit ` + strconv.Itoa(rowsPerSweep) + " for update skip locked)) returning true"),
			row: func([][]byte) error {
				deleted++
				return nil
			},
		}, commit)
		return deleted, err
	})
}
