package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// formatComment is the comment on the table. It marks the table as recod's, and gives the version of its format.
const formatComment = "recod store, format 1"

// isLive is the SQL condition that the row t has not expired. Only the server's clock counts.
const isLive = "(t.expires is null or t.expires > statement_timestamp())"

// table is recod's own table. The first write creates it, and until then it reads as empty.
type table struct {
	name, quoted string
	// wasFound is set once the table has been seen. If it is dropped after that, calls fail, and do not find an empty store.
	wasFound atomic.Bool
}

func newTable(name string) *table {
	return &table{name: name, quoted: pgx.Identifier(strings.Split(name, ".")).Sanitize()}
}

// sql puts the table's name in place of each TABLE in a statement.
func (t *table) sql(text string) string { return strings.ReplaceAll(text, "TABLE", t.quoted) }

// exists reports whether the table has been created. It fails if the table is not in this release's format.
func (t *table) exists(ctx context.Context, c *pgx.Conn) (bool, error) {
	if t.wasFound.Load() {
		return true, nil
	}
	var name, comment string
	err := run(ctx, c, statement{
		sql:  "select to_regclass($1)::text, obj_description(to_regclass($1), 'pg_class')",
		args: []argument{textArgument(t.quoted)}, row: into(&name, &comment),
	})
	if err != nil || name == "" {
		return false, err
	}
	if comment != formatComment {
		return false, fmt.Errorf("the table %s has the comment %.60q, and not %q, so another program or a newer recod made it: set the store's table to another name, or upgrade",
			t.name, comment, formatComment)
	}
	t.wasFound.Store(true)
	return true, nil
}

// create creates the table unless it exists. If several nodes try at once, all but one fail, and then find the table.
func (t *table) create(ctx context.Context, c *pgx.Conn) error {
	if found, err := t.exists(ctx, c); found || err != nil {
		return err
	}
	createErr := run(ctx, c, beginWrite,
		statement{sql: t.sql("create table TABLE (key bytea primary key, long_key bytea, value bytea not null, expires timestamptz)")},
		statement{sql: t.sql("create index on TABLE (expires) where expires is not null")},
		statement{sql: t.sql("comment on table TABLE is '" + formatComment + "'")},
		commit)
	if found, err := t.exists(ctx, c); found || err != nil && createErr == nil {
		return err
	}
	return fmt.Errorf("the table %s could not be created: %w", t.name, createErr)
}

// checkCreatable returns an error if the user could not create the table.
func (t *table) checkCreatable(ctx context.Context, c *pgx.Conn) error {
	schema, _, isQualified := strings.Cut(t.name, ".")
	if !isQualified {
		schema = ""
	}
	var allowed string
	err := run(ctx, c, statement{
		sql: `select (has_schema_privilege(oid, 'create') and not current_setting('transaction_read_only')::bool)::text
			from pg_namespace where nspname = coalesce(nullif($1, ''), current_schema())`,
		args: []argument{textArgument(schema)}, row: into(&allowed),
	})
	if err == nil && allowed != "true" {
		return errors.New("the table " + t.name + " does not exist, and the user may not create it")
	}
	return err
}

// keptKeyBytes is how much of a key's name the column key has. An entry of an index cannot be much longer than twice this.
const keptKeyBytes = 1024

// rowKey returns the column key for a name. A long name is cut, so that scans still find it by its prefix, and ends in its hash.
func rowKey(name string) []byte {
	if len(name) <= keptKeyBytes {
		return []byte(name)
	}
	hash := sha256.Sum256([]byte(name))
	return append([]byte(name[:keptKeyBytes]), hash[:]...)
}

// longKey returns the column long_key for a name: the whole name if rowKey cuts it, and otherwise NULL.
func longKey(name string) []byte {
	if len(name) <= keptKeyBytes {
		return nil
	}
	return []byte(name)
}
