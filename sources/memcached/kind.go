// Package memcached implements the memcached store. The store places keys on servers as the Java clients do, and can
// keep replicas of each key on several servers.
package memcached

import (
	"cmp"
	"fmt"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

const defaultPort = 11211

var placements = spec.OneOf("ketama", "modulo")

var serverOptions = []spec.Option{
	{Name: "address", Doc: "the server's address, as HOST:PORT", Required: true},
	{Name: "label", Doc: "the name that is hashed to place the server on the ketama ring; by default the server's address"},
}

// Kind describes the memcached store to the rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name: "memcached", Configure: configure,
		Abilities: store.Abilities{
			Remote: true, Lists: true, Expires: true, Evicts: true,
			KeyHashing: &store.KeyHashing{StoredName: storedName, IsHash: isHash},
		},
		Options: remote.Options(
			remote.ServersOption(spec.ShortObject("memcached server", serverOptions)),
			spec.Option{Name: "placement", Is: placements, Doc: "how keys are assigned to servers: ketama or modulo", Default: "ketama"},
			spec.Option{Name: "replicas", Is: spec.Whole, Doc: "how many servers hold each key", Default: "1"},
			spec.Option{Name: "max_value", Is: spec.Size, Doc: "a limit on the size of an item; by default each server's own limit, or 1MiB for a server that does not report its limit"},
		),
	}
}

// config has the options of one memcached store.
type config struct {
	remote.Config
	addresses []string
	labels    []string       // each server's name on the ketama ring, in the order of addresses
	listedAt  zookeeper.Node // the node that lists the servers, if the rules do not
	modulo    bool
	replicas  int
	maxValue  int // in bytes, or 0 to use only the servers' own limits
}

func configure(name string, o spec.Options) *store.Config {
	c := readOptions(name, o)
	addresses := c.addresses
	if c.listedAt.Path != "" {
		addresses = []string{c.listedAt.Path}
	}
	return &store.Config{
		Identity:   fmt.Sprintf("%#v", c),
		Location:   fmt.Sprintf("%q %q %q %t %d", c.addresses, c.labels, c.listedAt, c.modulo, c.replicas),
		Addresses:  addresses,
		Replicated: c.replicas > 1,
		Open:       c.openStore,
	}
}

func readOptions(name string, o spec.Options) config {
	c := config{
		Config:   remote.Configure(name, o),
		modulo:   o["placement"].Chosen("placement", placements) == "modulo",
		replicas: o["replicas"].Int(1, 5),
		maxValue: int(o["max_value"].Size(minSizeLimit, maxSizeLimit)),
	}
	if node, ok := remote.ListedAt(o["servers"]); ok {
		c.listedAt = node
		return c
	}
	for _, item := range o["servers"].List() {
		server := item.ShortOptions(serverOptions...)
		label, _ := server["label"].Text()
		for _, address := range remote.AddressesIn(server["address"], defaultPort) {
			c.addresses = append(c.addresses, address)
			c.labels = append(c.labels, cmp.Or(label, address))
		}
	}
	remote.CheckServers(o["servers"], c.addresses)
	remote.CheckServers(o["servers"], c.labels)
	o["replicas"].Report(c.checkServers())
	return c
}

func (c config) checkServers() error {
	if n := len(c.addresses); n > 0 && c.replicas > n {
		return suggest.Errorf("add servers, or lower replicas", "%d replicas need as many servers, and the store has %d", c.replicas, n)
	}
	return nil
}

func (c config) openStore(env store.Environment) (store.Store, error) {
	if c.listedAt.Path == "" {
		return open(c, env), nil
	}
	openOn := func(addresses []string) (store.Store, error) {
		c.addresses = addresses
		c.labels = addresses
		if err := c.checkServers(); err != nil {
			return nil, err
		}
		return open(c, env), nil
	}
	return remote.Listed{Name: c.Name, Node: c.listedAt, DefaultPort: defaultPort, Open: openOn}.Follow(env), nil
}
