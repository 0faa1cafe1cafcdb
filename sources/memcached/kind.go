// Package memcached is the store on memcached servers.
package memcached

import (
	"cmp"
	"fmt"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/store"
)

const defaultPort = 11211

var placements = spec.OneOf("ketama", "modulo")

var serverOptions = []spec.Option{
	{Name: "address", Doc: "HOST:PORT", Required: true},
	{Name: "label", Doc: "the name that places the server on the ring; by default its address"},
}

// Kind describes the store to recod's rule loader.
func Kind() plan.StoreKind {
	return plan.StoreKind{
		Name: "memcached", Remote: true, Forgets: true, Configure: configure,
		Options: remote.Options(
			spec.Option{Name: "servers", Is: spec.ListOf(spec.ShortObject("memcached server", serverOptions)), Doc: `the addresses, as ["HOST:PORT"]`, Required: true},
			spec.Option{Name: "placement", Is: placements, Doc: "how a key finds its server: ketama or modulo", Default: "ketama"},
			spec.Option{Name: "replicas", Is: spec.Whole, Doc: "how many servers hold each key", Default: "1"},
			spec.Option{Name: "max_value", Is: spec.Size, Doc: "the servers' limit on the size of an item", Default: "1MiB"},
		),
	}
}

type config struct {
	remote.Config
	addresses, labels []string
	modulo            bool
	replicas          int
	maxValue          int
}

func configure(name string, o spec.Options) plan.StoreConfig {
	c := config{
		Config:   remote.Configure(name, o),
		modulo:   o["placement"].Chosen("placement", placements) == "modulo",
		replicas: o["replicas"].Int(1, 5),
		maxValue: int(o["max_value"].Size(1<<10, 1<<30)),
	}
	for _, item := range o["servers"].List() {
		server := item.ShortOptions(serverOptions...)
		label, _ := server["label"].Text()
		for _, address := range remote.AddressesIn(server["address"], defaultPort) {
			c.addresses, c.labels = append(c.addresses, address), append(c.labels, cmp.Or(label, address))
		}
	}
	remote.CheckServers(o["servers"], c.addresses)
	remote.CheckServers(o["servers"], c.labels)
	if n := len(c.addresses); n > 0 && c.replicas > n {
		o["replicas"].Mistake(fmt.Sprintf("%d replicas need as many servers, and the store has %d", c.replicas, n), "add servers, or lower replicas")
	}
	return c
}

func (c config) Identity() string { return fmt.Sprintf("%#v", c) }

// Private implements plan.Private: replicas carry a stamp.
func (c config) Private() bool { return c.replicas > 1 }

func (c config) Open(env store.Environment) (plan.OpenStore, error) { return open(c, env), nil }
