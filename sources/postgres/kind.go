// Package postgres implements the PostgreSQL store. As storage, it keeps each key in a row of recod's own table. A tier that
// has a query reads the site's tables instead.
//
// Nothing outlasts a transaction: no named statement, no setting and no lock. So PgBouncer can run in transaction mode.
package postgres

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// Kind describes the PostgreSQL store to the rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name: "postgres", Title: "PostgreSQL", Configure: configure, TierOptions: queryOptions,
		Abilities: store.Abilities{Remote: true, Scans: true, SeeksPrefix: true, Lists: true, Transactions: true, Expires: true, Restricted: true},
		Options: remote.Options(
			spec.Option{Name: "url", Doc: "the database, as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE", Required: true},
			spec.Option{Name: "table", Doc: "the table in which recod keeps its own data, as TABLE or SCHEMA.TABLE", Default: "recod_store"},
			spec.Option{Name: "connections", Is: spec.Whole, Doc: "how many connections a node keeps at most; a third of them are for writes", Default: "12"},
		),
	}
}

// config has the options of one PostgreSQL store.
type config struct {
	remote.Config
	pool        *pgxpool.Config
	tableName   string
	connections int
	// server is the addresses in the URL, for metrics and errors.
	server string
}

var tableName = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}$`)

func configure(name string, o spec.Options) *store.Config {
	c := config{Config: remote.Configure(name, o), pool: readURL(o["url"]), connections: o["connections"].Int(3, 1_000)}
	c.tableName, _ = spec.Parsed(o["table"], "the name of a table", "write TABLE or SCHEMA.TABLE, in lower case", func(text string) (string, bool) {
		return text, tableName.MatchString(text)
	})
	if c.pool == nil {
		return &store.Config{Query: readQuery}
	}
	addresses := addressesOf(c.pool)
	c.server = strings.Join(addresses, ",")
	dataset := c.pool.ConnConfig.Database + "/" + c.tableName
	return &store.Config{
		// The URL is hashed, since it may have a password.
		Identity: fmt.Sprintf("%x %v %s %d", sha256.Sum256([]byte(c.pool.ConnString())), c.Config, c.tableName, c.connections),
		// The user and the settings decide which schemas are searched, and which rows are visible.
		Location:  fmt.Sprintf("%q %q %q %q", c.server, dataset, c.pool.ConnConfig.User, c.pool.ConnConfig.RuntimeParams),
		Dataset:   dataset,
		Addresses: addresses,
		Query:     readQuery,
		Open:      func(env store.Environment) (store.Store, error) { return open(c, env) },
	}
}

// readURL returns nil after an error. No error quotes the URL, or pgx's own message: in a malformed URL, any part may be the password.
func readURL(n *spec.Node) *pgxpool.Config {
	const hint = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, and percent-encode any of @ / ? # % in the password"
	text, ok := n.Text()
	if !ok {
		return nil
	}
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		n.ReportError("the url does not start with postgres://", hint)
		return nil
	}
	parsed, err := pgxpool.ParseConfig(text)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		n.ReportError("a file that the url names cannot be read: "+unread.Error(), "correct its path")
		return nil
	}
	if err != nil || hasStrayAt(parsed) {
		n.ReportError("the url is malformed, or one of its parameters has a wrong value", hint)
		return nil
	}
	return parsed
}

// hasStrayAt reports whether the end of a password seems to have been read as a host, the database or a setting.
func hasStrayAt(c *pgxpool.Config) bool {
	return strings.Contains(fmt.Sprint(addressesOf(c), c.ConnConfig.Database, c.ConnConfig.RuntimeParams), "@")
}

// addressesOf returns each server of a URL once.
func addressesOf(c *pgxpool.Config) []string {
	addresses := []string{net.JoinHostPort(c.ConnConfig.Host, strconv.Itoa(int(c.ConnConfig.Port)))}
	for _, other := range c.ConnConfig.Fallbacks {
		addresses = append(addresses, net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port))))
	}
	return slices.Compact(addresses) // A server is listed twice if it is tried with and without TLS.
}
