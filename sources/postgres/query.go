package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

var queryOptions = []spec.Option{
	{Name: "query", Doc: "a PostgreSQL SELECT that reads the source from the site's own tables; $1 is an array of key parts, and the first column is a row's key part"},
	{Name: "keys", Doc: "for a tier with a query: a SELECT that lists every key part, for builds, vector indexes and Bloom filters"},
}

// readQuery reads a tier's queryOptions.
func readQuery(o spec.Options) store.Query {
	q := store.Query{Rows: readSelect(o["query"]), Keys: readSelect(o["keys"])}
	q.Keyed = firstParameter.MatchString(q.Rows)
	if o["query"] == nil {
		o["keys"].ReportError("only a tier with a query has keys", "add a query, or remove keys")
	}
	return q
}

var firstParameter = regexp.MustCompile(`\$1\b`)

func readSelect(n *spec.Node) string {
	text, ok := n.Text()
	text = strings.TrimRight(text, "; \t\r\n")
	if ok && text == "" {
		n.ReportError("the query is empty", "write a SELECT")
	}
	return text
}

// asTable returns a site's query as the table q, whose first column is renamed if it is a key part. Only a SELECT can stand there.
// The line breaks end any comment in the query.
func asTable(query string, keyed bool) string {
	if keyed {
		return "(\n" + query + "\n) q (" + keyColumn + ")"
	}
	return "(\n" + query + "\n) q"
}

const keyColumn = "recod_key"

// rowsSQL returns the statement that gives each row of a query as its key part and a JSON object. The server knows how to spell every
// type, even those of extensions. It also cuts off what is beyond the limits, so that too much is seen and little more is sent.
func rowsSQL(q store.Query) string {
	key, object := "''", "to_json(q.*)::text"
	if q.Keyed {
		key = "q." + keyColumn + "::text"
		// The key's member comes first, and is cut out.
		object = fmt.Sprintf("'{' || substr(%s, length(to_json(q.%s)::text) + %d)", object, keyColumn, len(`{"":,`+keyColumn)+1)
	}
	return fmt.Sprintf("select %s, left(%s, %d) from %s limit %d", key, object, limit.RowBytes+1, asTable(q.Rows, q.Keyed), limit.QueryRows+1)
}

// errTooMuch fails the keys of a call whose rows are beyond a limit.
var errTooMuch = fmt.Errorf("%w: the query gives more than %d rows or %d MiB, or a row of more than %d MiB",
	store.ErrTooLarge, limit.QueryRows, limit.QueryBytes>>20, limit.RowBytes>>20)

// readQueried reads keys that all have the same query. If they give too much, it reads them again in halves, so that only a key
// that is too large by itself fails.
func (d *database) readQueried(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	deadline, _ := ctx.Deadline()
	read := func(ctx context.Context, c *pgx.Conn, keys []store.Key) ([]store.Result, error) {
		return d.runQuery(ctx, c, keys, deadline)
	}
	var tooMuch [][]int
	d.readWith(ctx, keys, read, func(answers []store.Answer) {
		if len(answers) == 1 || !errors.Is(answers[0].Err, errTooMuch) {
			deliver(answers)
			return
		}
		var positions []int
		for _, a := range answers {
			positions = append(positions, a.At)
		}
		tooMuch = append(tooMuch, positions[:len(positions)/2], positions[len(positions)/2:])
	})
	for _, half := range tooMuch {
		readSome(ctx, d.readQueried, keys, half, deliver)
	}
}

// runQuery runs a query for some keys, in one round trip once the query has been prepared. deadline is the caller's, or zero.
func (d *database) runQuery(ctx context.Context, c *pgx.Conn, keys []store.Key, deadline time.Time) ([]store.Result, error) {
	ref := keys[0].Query
	q := ref.Get()
	// The server stops before the guard gives up, so that a slow query costs no connection.
	timeout := d.Timeout * 9 / 10
	if !deadline.IsZero() {
		timeout = min(timeout, time.Until(deadline))
	}
	if timeout <= 0 {
		return nil, fmt.Errorf("no connection came free in time: %w", context.DeadlineExceeded)
	}
	p, err := d.prepareOnce(ctx, c, ref)
	if err != nil {
		return nil, err
	}
	if q.Keyed && slices.ContainsFunc(keys, p.isBeyond) { // The site may have widened the column since.
		d.prepared.Delete(ref)
		p, err = d.prepareOnce(ctx, c, ref)
		if err != nil {
			return nil, err
		}
	}
	all := &rowsByKey{rows: map[string][]byte{}, bytesLeft: min(limit.QueryBytes, int(cmp.Or(d.env.MaxValueBytes, limit.QueryBytes)))}
	query := statement{sql: rowsSQL(q), row: all.add}
	if q.Keyed {
		var keyParts []any
		for _, key := range keys {
			if parsed, ok := p.parse(key.Name); ok {
				keyParts = append(keyParts, parsed)
				all.rows[key.Name] = nil
			}
		}
		if keyParts == nil {
			return make([]store.Result, len(keys)), nil
		}
		query.args = []argument{{p.oid, keyParts}}
	} else {
		all.rows[""] = []byte{}
	}
	// The rollback undoes any setting that the query changes.
	if err := run(ctx, c, beginRead, stopAfter(timeout), query, rollback); err != nil {
		d.prepared.Delete(ref) // The site may have changed a column's type.
		return nil, err
	}
	results := make([]store.Result, len(keys))
	for i, key := range keys {
		if !q.Keyed {
			key.Name = ""
		}
		results[i].Bytes = all.rows[key.Name]
		results[i].Found = results[i].Bytes != nil
	}
	return results, nil
}

// rowsByKey gathers the rows of rowsSQL.
type rowsByKey struct {
	// rows has an entry for each key part that was asked for.
	rows      map[string][]byte
	count     int
	bytesLeft int
}

func (r *rowsByKey) add(columns [][]byte) error {
	keyPart, object := string(columns[0]), columns[1]
	r.count++
	r.bytesLeft -= len(object)
	if r.count > limit.QueryRows || r.bytesLeft < 0 || len(object) > limit.RowBytes {
		return errTooMuch
	}
	earlier, wasAsked := r.rows[keyPart]
	if !wasAsked || columns[0] == nil {
		return r.stray(keyPart)
	}
	if string(object) == "{" { // The key's member was the only one, so its brace was cut out too.
		object = []byte("{}")
	}
	r.rows[keyPart] = append(earlier, object...)
	return nil
}

// stray handles a row whose key part was not asked for. A column that ignores case gives such rows, and they belong to no key.
// Any other shows a faulty query, which would otherwise make every key absent.
func (r *rowsByKey) stray(keyPart string) error {
	for asked := range r.rows {
		if strings.EqualFold(asked, keyPart) && keyPart != "" {
			r.rows[keyPart] = nil // so that its other rows need no search
			return nil
		}
	}
	return fmt.Errorf("the query gives a row for %.60q, which was not asked for: its first column must be the one that it compares with $1", keyPart)
}

// listQueried calls visit with each key part that a query's Keys gives. A cursor keeps few of them in memory.
func (d *database) listQueried(ctx context.Context, q store.Query, visit func(store.Listing) error) error {
	if q.Keys == "" {
		return fmt.Errorf("%w, since its tier has a query and no keys", store.ErrCannotScan)
	}
	const keysPerFetch = 10 * keysPerPage
	return d.withOwnConnection(ctx, func(c *pgx.Conn) error {
		declare := statement{sql: "declare recod_keys no scroll cursor for " + keysSQL(q)}
		if err := runWithin(ctx, d.longTimeout(), c, beginRead, stopAfter(d.longTimeout()), declare); err != nil {
			return err
		}
		for {
			var page []store.Listing
			fetch := statement{sql: "fetch " + strconv.Itoa(keysPerFetch) + " from recod_keys", row: func(columns [][]byte) error {
				page = append(page, store.Listing{Name: string(columns[0])})
				return nil
			}}
			if err := runWithin(ctx, d.longTimeout(), c, fetch); err != nil {
				return err
			}
			for _, listing := range page {
				if err := visit(listing); err != nil {
					return err
				}
			}
			if len(page) < keysPerFetch {
				return runWithin(ctx, d.longTimeout(), c, rollback)
			}
		}
	})
}

// keysSQL returns the statement that lists a query's key parts. It leaves out any that is too long for a request to have.
func keysSQL(q store.Query) string {
	return fmt.Sprintf("select %[1]s::text from %[2]s where octet_length(%[1]s::text) between 1 and %[3]d", keyColumn, asTable(q.Keys, true), limit.ParamBytes)
}
