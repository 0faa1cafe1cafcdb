// Package hbase implements the HBase store. Each key is a row of one table, and the key's value is one column of the
// row.
package hbase

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// Kind describes the HBase store to the rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name: "hbase", Title: "HBase", Configure: configure,
		Abilities:   store.Abilities{Remote: true, Scans: true, SeeksPrefix: true, Expires: true},
		TierOptions: []spec.Option{{Name: "column", Doc: "the tier's HBase column, as FAMILY:QUALIFIER; by default the store's column"}},
		Options: remote.Options(
			spec.Option{Name: "zookeeper", Is: spec.ListOf(spec.Form{}), Doc: `the addresses of HBase's ZooKeeper servers, as ["HOST:PORT"]`, Required: true},
			spec.Option{Name: "table", Doc: "the name of the table, as TABLE or NAMESPACE:TABLE", Required: true},
			spec.Option{Name: "column", Doc: "the default column for the store's tiers, as FAMILY:QUALIFIER", Default: "d:v"},
			spec.Option{Name: "root", Doc: "HBase's root path in ZooKeeper, which is its zookeeper.znode.parent setting", Default: "/hbase"},
		),
	}
}

// config has the options of one HBase store.
type config struct {
	remote.Config
	quorum string // the addresses of the ZooKeeper servers, separated by commas
	root   string // HBase's root path in ZooKeeper
	table  string
	column string // the default column, as FAMILY:QUALIFIER
}

var tableName = regexp.MustCompile(`^([\pL\pN_]+:)?[\pL\pN_][\pL\pN_.-]*$`)

func configure(name string, o spec.Options) *store.Config {
	c := config{
		Config: remote.Configure(name, o),
		column: readColumn(o["column"]),
		quorum: strings.Join(remote.Addresses(o["zookeeper"], 2181), ","),
	}
	c.table, _ = spec.Parsed(o["table"], "the name of a table", "write TABLE or NAMESPACE:TABLE", func(text string) (string, bool) {
		return strings.TrimPrefix(text, "default:"), tableName.MatchString(text) // HBase lists its tables without the default namespace
	})
	c.root, _ = spec.Parsed(o["root"], "a path in ZooKeeper", "start it with /", func(text string) (string, bool) {
		return text, strings.HasPrefix(text, "/")
	})
	return &store.Config{
		Identity:  fmt.Sprintf("%#v", c),
		Location:  fmt.Sprintf("%q %q %q", c.quorum, c.root, c.table),
		Dataset:   c.table,
		Addresses: append(strings.Split(c.quorum, ","), c.root),
		Column:    func(tier spec.Options) string { return cmp.Or(readColumn(tier["column"]), c.column) },
		Open:      func(env store.Environment) (store.Store, error) { return open(c, env), nil },
	}
}

func readColumn(n *spec.Node) string {
	column, _ := spec.Parsed(n, "a column", `write "FAMILY:QUALIFIER", as in "d:v"`, func(text string) (string, bool) {
		return text, strings.Index(text, ":") > 0
	})
	return column
}
