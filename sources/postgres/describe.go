package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// parameter is the type of a query's $1.
type parameter struct {
	oid uint32
	// parse returns an element of $1. It accepts only the spelling that PostgreSQL itself gives a value. To recod, 007 and 7 are
	// two ids, so one must not get the row of the other: it would pass a block list that has the other.
	parse func(keyPart string) (_ any, ok bool)
}

var parsers = map[uint32]func(string) (any, bool){
	pgtype.Int2ArrayOID:    integerParser(16),
	pgtype.Int4ArrayOID:    integerParser(32),
	pgtype.Int8ArrayOID:    integerParser(64),
	pgtype.UUIDArrayOID:    parseUUID,
	pgtype.TextArrayOID:    parseText,
	pgtype.VarcharArrayOID: parseText,
	pgtype.BPCharArrayOID:  parsePadded,
}

func integerParser(bits int) func(string) (any, bool) {
	return func(keyPart string) (any, bool) {
		number, err := strconv.ParseInt(keyPart, 10, bits)
		return number, err == nil && strconv.FormatInt(number, 10) == keyPart
	}
}

// isBeyond reports whether a key is an integer that only a wider type than the parameter's can hold.
func (p parameter) isBeyond(key store.Key) bool {
	if p.oid != pgtype.Int2ArrayOID && p.oid != pgtype.Int4ArrayOID {
		return false
	}
	_, fits := p.parse(key.Name)
	_, isInteger := parsers[pgtype.Int8ArrayOID](key.Name)
	return isInteger && !fits
}

func parseUUID(keyPart string) (any, bool) {
	id, err := uuid.Parse(keyPart)
	return pgtype.UUID{Bytes: id, Valid: true}, err == nil && id.String() == keyPart
}

func parseText(keyPart string) (any, bool) {
	return keyPart, utf8.ValidString(keyPart) && !strings.Contains(keyPart, "\x00")
}

// parsePadded is for char(N), whose comparisons ignore spaces at the end.
func parsePadded(keyPart string) (any, bool) {
	_, ok := parseText(keyPart)
	return keyPart, ok && !strings.HasSuffix(keyPart, " ")
}

// prepared is what the server says about a query.
type prepared struct {
	// parameter is zero unless the query is keyed.
	parameter
	// fields are the query's columns, without that of the key part.
	fields []pgconn.FieldDescription
}

// prepare has the server parse a query.
func prepare(ctx context.Context, c *pgx.Conn, q store.Query) (*prepared, error) {
	described, err := c.PgConn().Prepare(ctx, "", "select * from "+asTable(q.Rows, q.Keyed), nil)
	if err != nil {
		return nil, err
	}
	p := &prepared{fields: described.Fields}
	if q.Keyed {
		p.fields = p.fields[1:]
		p.parameter, err = parameterAmong(described.ParamOIDs)
	}
	for i, field := range p.fields {
		if slices.ContainsFunc(p.fields[:i], func(other pgconn.FieldDescription) bool { return other.Name == field.Name }) {
			return nil, fmt.Errorf("there are two columns named %q: rename or remove one", field.Name)
		}
	}
	return p, err
}

func parameterAmong(oids []uint32) (parameter, error) {
	if len(oids) != 1 {
		return parameter{}, fmt.Errorf("the query has %d parameters, and must have only $1", len(oids))
	}
	if parsers[oids[0]] == nil {
		return parameter{}, errors.New("$1 must be an array of integers, texts or UUIDs: write COLUMN = any($1), or cast it, as in any($1::text[])")
	}
	return parameter{oids[0], parsers[oids[0]]}, nil
}

// prepareOnce is like prepare, but remembers the answer.
func (d *database) prepareOnce(ctx context.Context, c *pgx.Conn, ref store.QueryRef) (*prepared, error) {
	if known, ok := d.prepared.Load(ref); ok {
		return known.(*prepared), nil
	}
	p, err := prepare(ctx, c, ref.Get())
	if err == nil {
		d.prepared.Store(ref, p)
	}
	return p, err
}

// Describe implements store.Describer.
func (d *database) Describe(ctx context.Context, q store.Query) ([]store.QueryColumn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.longTimeout())
	defer cancel()
	return withConnection(ctx, d.readers, func(c *pgx.Conn) ([]store.QueryColumn, error) {
		if q.Keys != "" {
			if err := d.plan(ctx, c, statement{sql: keysSQL(q)}); err != nil {
				return nil, fmt.Errorf("keys: %w", err)
			}
		}
		p, err := prepare(ctx, c, q)
		if err != nil {
			return nil, err
		}
		query := statement{sql: rowsSQL(q)}
		if q.Keyed {
			query.args = []argument{{p.oid, []any{}}}
		}
		if err := d.plan(ctx, c, query); err != nil {
			return nil, err
		}
		return columnsOf(ctx, c, p.fields)
	})
}

// plan starts a SELECT and reads none of its rows. Unlike parsing it, that checks the user's rights.
func (d *database) plan(ctx context.Context, c *pgx.Conn, s statement) error {
	s.sql = "select from (" + s.sql + ") planned limit 0"
	return run(ctx, c, beginRead, stopAfter(d.longTimeout()), s, rollback)
}

// columnsOf looks up the types of a query's columns.
func columnsOf(ctx context.Context, c *pgx.Conn, fields []pgconn.FieldDescription) (columns []store.QueryColumn, _ error) {
	oids := []uint32{}
	for _, f := range fields {
		oids = append(oids, f.DataTypeOID)
	}
	err := run(ctx, c, statement{
		sql: `select format_type(t.oid, null), t.typname::text, t.typcategory::text, element.typcategory::text
			from unnest($1) with ordinality given (oid, position) join pg_type t using (oid) left join pg_type element on element.oid = t.typelem
			order by position`,
		args: []argument{{pgtype.OIDArrayOID, oids}},
		row: func(texts [][]byte) error {
			fills := typesFilledBy(string(texts[1]), string(texts[2]), string(texts[3]))
			columns = append(columns, store.QueryColumn{Name: fields[len(columns)].Name, Type: string(texts[0]), Fills: fills})
			return nil
		},
	})
	return columns, err
}

// typesFilledBy returns what a column can be read as, given its type's name and category in pg_type, and the category of its elements.
func typesFilledBy(name, category, elementCategory string) []value.Type {
	const array, boolean, composite, enum, numeric, text = "A", "B", "C", "E", "N", "S"
	switch name {
	case "json", "jsonb":
		return []value.Type{value.TextType, value.NumberType, value.FlagType, value.TimeType, value.ListType, value.VectorType}
	case "vector", "halfvec":
		return []value.Type{value.VectorType}
	case "date", "timestamp", "timestamptz":
		return []value.Type{value.TimeType, value.TextType}
	case "int2", "int4", "int8":
		return []value.Type{value.NumberType, value.TextType, value.FlagType, value.ListType}
	case "money": // It is spelt with a currency.
		return []value.Type{value.TextType}
	}
	switch {
	case category == array && elementCategory == numeric:
		return []value.Type{value.ListType, value.VectorType}
	case category == array:
		return []value.Type{value.ListType}
	case category == boolean:
		return []value.Type{value.FlagType, value.TextType}
	case category == numeric:
		return []value.Type{value.NumberType, value.TextType}
	case category == text, category == enum, name == "uuid":
		return []value.Type{value.TextType, value.ListType}
	case category == composite, name == "record":
		return nil
	}
	return []value.Type{value.TextType}
}
