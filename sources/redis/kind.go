// Package redis implements the Redis store. It supports a single server, a master that Sentinel monitors, and a
// Cluster.
package redis

import (
	"fmt"
	"strconv"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/internal/tlsconfig"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

// Kind describes the Redis store to the rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name: "redis", Title: "Redis", Configure: configure,
		Abilities: store.Abilities{Remote: true, Scans: true, Lists: true, Shapes: true, Expires: true, Restricted: true},
		Options: remote.Options(
			remote.ServersOption(spec.Form{}),
			spec.Option{Name: "cluster", Is: spec.Flag, Doc: "whether the servers are nodes of a Redis Cluster", Default: "false"},
			spec.Option{Name: "master", Doc: "the name of the master that Sentinel monitors; with this option, the servers are the Sentinels"},
			spec.Option{Name: "db", Is: spec.Whole, Doc: "the number of the Redis database", Default: "0"},
			spec.Option{Name: "username", Doc: "the name of the ACL user"},
			spec.Option{Name: "password", Doc: "the password of the ACL user, or of the default user if there is no username"},
			spec.Option{Name: "sentinel_password", Doc: "the password for connecting to the Sentinels"},
			tlsconfig.Option,
		),
	}
}

// config has the options of one Redis store.
type config struct {
	remote.Config
	addresses                            []string
	listedAt                             zookeeper.Node // the node that lists the servers, if the rules do not
	cluster                              bool
	master                               string // the master's name, if the servers are Sentinels
	db                                   int
	username, password, sentinelPassword string
	tls                                  tlsconfig.Settings
}

func configure(name string, o spec.Options) *store.Config {
	c := readOptions(name, o)
	addresses := append([]string{c.master}, c.addresses...)
	if c.listedAt.Path != "" {
		addresses = []string{c.master, c.listedAt.Path}
	}
	return &store.Config{
		Identity: fmt.Sprintf("%#v", c),
		// A proxy can choose the database by the user or by the TLS name.
		Location:  fmt.Sprintf("%q %q %t %q %d %q %q", c.addresses, c.listedAt, c.cluster, c.master, c.db, c.username, c.tls.ServerName),
		Dataset:   strconv.Itoa(c.db),
		Addresses: addresses,
		Open:      c.openStore,
	}
}

func readOptions(name string, o spec.Options) config {
	text := func(n *spec.Node) string {
		text, _ := n.Text()
		return text
	}
	c := config{
		Config:           remote.Configure(name, o),
		cluster:          o["cluster"].Flag(),
		master:           text(o["master"]),
		db:               o["db"].Int(0, 1<<20),
		username:         text(o["username"]),
		password:         text(o["password"]),
		sentinelPassword: text(o["sentinel_password"]),
	}
	if node, ok := remote.ListedAt(o["servers"]); ok {
		c.listedAt = node
	} else {
		c.addresses = remote.Addresses(o["servers"], c.defaultPort())
	}
	o["servers"].Report(c.checkServers())
	switch {
	case c.cluster && c.master != "":
		o["master"].ReportError("master is for Sentinel, and cannot be used with cluster", "remove master, or cluster")
	case c.cluster && c.db != 0:
		o["db"].ReportError("a Cluster has only database 0", "remove db")
	}
	if c.username != "" && c.password == "" { // without a password, the client would connect as the default user
		o["username"].ReportError("a username needs a password", "add one; if the user has no password, any value works")
	}
	c.tls = tlsconfig.Read(o["tls"])
	return c
}

func (c config) defaultPort() int {
	if c.master != "" {
		return 26379
	}
	return 6379
}

func (c config) checkServers() error {
	if !c.cluster && c.master == "" && len(c.addresses) > 1 {
		return suggest.Errorf("add cluster: true, or master: NAME", "several servers must be a Cluster or Sentinels")
	}
	return nil
}

func (c config) openStore(env store.Environment) (store.Store, error) {
	tlsConfig, err := c.tls.Load()
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	if c.listedAt.Path == "" {
		return open(c, tlsConfig, env), nil
	}
	openOn := func(addresses []string) (store.Store, error) {
		c.addresses = addresses
		if err := c.checkServers(); err != nil {
			return nil, err
		}
		return open(c, tlsConfig, env), nil
	}
	return remote.Listed{Name: c.Name, Node: c.listedAt, DefaultPort: c.defaultPort(), Open: openOn}.Follow(env), nil
}
