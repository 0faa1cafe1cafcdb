// Package migration is the store that moves a site's data from one store to another while the site serves.
//
// Each phase has one primary store, which serves reads and decides between writes that race. In the two middle
// phases, each write is then mirrored to the other store, and succeeds only once both stores have it.
//
// ZooKeeper tells the nodes of a new phase, and tells the operator which nodes have acknowledged the phase. No write
// depends on ZooKeeper being timely. A new phase is first written to a key in the stores themselves, the phase
// marker, and each write reads the marker before it succeeds. So a node that is late, paused or cut off from
// ZooKeeper cannot write to the wrong store without noticing.
package migration

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

const kindName = "migration"

// Kind describes the migration store to recod's rule loader.
func Kind() store.Kind {
	return store.Kind{
		Name: kindName, Parts: []string{"old", "new"}, Join: join,
		Options: append([]spec.Option{
			{Name: "old", Is: spec.Name, Doc: "the store that the data moves from", Required: true},
			{Name: "new", Is: spec.Name, Doc: "the store that the data moves to", Required: true},
		}, remote.NodeOptions("the phase; each migration needs its own path")...),
	}
}

// side selects the old store or the new store.
type side uint8

const (
	oldSide side = iota
	newSide
)

func (s side) other() side { return 1 - s }

type config struct {
	name string
	// node is the znode that holds the migration's State.
	node  zookeeper.Node
	parts [2]*store.Declaration // by side
}

// join builds a migration's configuration from the declarations of its old store and its new store.
func join(name string, o spec.Options, parts []*store.Declaration) *store.Config {
	c := config{name: name, node: remote.ReadNode(o), parts: [2]*store.Declaration(parts)}
	_, from := parts[oldSide].Dataset()
	_, to := parts[newSide].Dataset()
	replicated := parts[oldSide].Config.Replicated || parts[newSide].Config.Replicated
	if replicated && slices.ContainsFunc(from, func(a string) bool { return slices.Contains(to, a) }) {
		o["new"].ReportError("the old and new stores share a server, so replicas of one would overwrite keys of the other",
			"give the new store other servers; or, instead of migrating, add these to the old store, whose replicas cover the keys that move")
	}
	return &store.Config{
		Identity:   fmt.Sprint(c.node, parts[oldSide].Identity(), parts[newSide].Identity()),
		Replicated: replicated,
		Open:       c.open,
		Settings:   c,
	}
}

func (c config) open(env store.Environment) (store.Store, error) {
	p, err := c.openPair(env)
	if err != nil {
		return nil, err
	}
	return follow(p, env), nil
}

func (c config) openPair(env store.Environment) (*pair, error) {
	from, err := c.parts[oldSide].Config.Open(env)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", c.parts[oldSide].Name, err)
	}
	to, err := c.parts[newSide].Config.Open(env)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("store %s: %w", c.parts[newSide].Name, err), from.Close())
	}
	return newPair(c, from, to), nil
}

// describe identifies the data that a side reaches: the store's kind, dataset and addresses. The text is stored in
// each State, so its format must never change.
func (c config) describe(s side) string {
	name, addresses := c.parts[s].Dataset()
	return strings.Join(strings.Fields(c.parts[s].Kind+" "+name+" "+strings.Join(slices.Sorted(slices.Values(addresses)), " ")), " ")
}
