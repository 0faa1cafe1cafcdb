package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement is one SQL statement, with what is bound to it.
type statement struct {
	sql  string
	args []argument
	// row, unless it is nil, is called for each row. The columns are in PostgreSQL's binary format, which for text and bytea is
	// their bytes. A NULL is nil. The columns are valid only during the call.
	row func(columns [][]byte) error
}

// argument is a value with the OID of its type. Stating the type saves the round trip in which pgx would ask for it.
type argument struct {
	oid   uint32
	value any
}

func textArgument(text string) argument      { return argument{pgtype.TextOID, text} }
func bytesArgument(bytes []byte) argument    { return argument{pgtype.ByteaOID, bytes} }
func arrayArgument(values [][]byte) argument { return argument{pgtype.ByteaArrayOID, values} }

// into returns a statement's row function that copies text columns.
func into(texts ...*string) func([][]byte) error {
	return func(columns [][]byte) error {
		for i, text := range texts {
			*text = string(columns[i])
		}
		return nil
	}
}

// The statements that begin and end transactions. A database's default isolation may be stricter, and would fail writes that race.
var (
	beginWrite = statement{sql: "begin isolation level read committed"}
	beginRead  = statement{sql: "begin isolation level read committed, read only"}
	commit     = statement{sql: "commit"}
	rollback   = statement{sql: "rollback"}
	// durably keeps a crash from losing a write that was acknowledged, whatever the database's default.
	durably = statement{sql: "select set_config('synchronous_commit', 'local', true) where current_setting('synchronous_commit') = 'off'"}
)

// setTimeout returns the statement that sets one of the server's timeouts until the end of the transaction.
func setTimeout(setting string, timeout time.Duration) statement {
	milliseconds := min(max(timeout.Milliseconds(), 1), 1<<31-1) // 0 would mean no timeout
	return statement{sql: "select set_config($1, $2, true)", args: []argument{textArgument(setting), textArgument(strconv.FormatInt(milliseconds, 10))}}
}

// stopAfter returns the statement that has the server stop any later statement of the transaction that takes too long.
func stopAfter(timeout time.Duration) statement { return setTimeout("statement_timeout", timeout) }

var binaryFormat = []int16{pgtype.BinaryFormatCode}

// run sends statements in one round trip, and stops at the first error. An error leaves no transaction open.
func run(ctx context.Context, c *pgx.Conn, statements ...statement) error {
	var batch pgconn.Batch
	for _, s := range statements {
		values := make([][]byte, len(s.args))
		oids := make([]uint32, len(s.args))
		for i, arg := range s.args {
			encoded, err := c.TypeMap().Encode(arg.oid, pgtype.BinaryFormatCode, arg.value, []byte{})
			if err != nil {
				return fmt.Errorf("encoding $%d: %w", i+1, err)
			}
			values[i] = encoded
			oids[i] = arg.oid
		}
		batch.ExecParams(s.sql, values, oids, binaryFormat, binaryFormat)
	}
	receiving, abandon := context.WithCancel(ctx)
	defer abandon()
	results := c.PgConn().ExecBatch(receiving, &batch)
	rowErr := receive(results, statements)
	if rowErr != nil {
		abandon() // There may be any number of rows to come.
	}
	err := cmp.Or(rowErr, results.Close())
	if err != nil && !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
		_ = c.PgConn().Exec(ctx, rollback.sql).Close() // If this fails, the connection is not used again.
	}
	return err
}

// rowError is an error of a statement's row function. run may have closed the connection after it.
type rowError struct{ error }

func (e rowError) Unwrap() error { return e.error }

// receive passes each row to its statement, and returns the first error of a statement's row function.
func receive(results *pgconn.MultiResultReader, statements []statement) error {
	for i := 0; results.NextResult(); i++ {
		rows := results.ResultReader()
		for statements[i].row != nil && rows.NextRow() {
			if err := statements[i].row(rows.Values()); err != nil {
				return rowError{err}
			}
		}
		_, _ = rows.Close() // results keeps the error.
	}
	return nil
}

// runWithin is run with a timeout, for the calls that no guard covers.
func runWithin(ctx context.Context, timeout time.Duration, c *pgx.Conn, statements ...statement) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return run(ctx, c, statements...)
}
