package store

import (
	"io"

	"github.com/recod/recod/rules/spec"
)

// Kind is one kind of store.
type Kind struct {
	Name    string
	Options []spec.Option
	// Cache marks an in-process cache, and Remote a store that can be a shared cache or storage.
	// Any other kind is storage.
	Cache, Remote bool
	// What its stores can do beyond plain values: list their keys, and hold Redis's types.
	Scans, Shapes bool
	// Evicts marks a kind that drops keys of its own accord.
	Evicts bool
	// Default is the store of this kind that exists under the kind's name without being declared.
	Default Config
	// Configure reads the options of the store with this name.
	Configure func(name string, o spec.Options) Config

	// Parts are the options that name the stores which one of this kind is made of. It can do what they
	// all can, and Join takes the place of Configure.
	Parts []string
	Join  func(name string, o spec.Options, parts []*Declaration) Config
}

// Config is everything needed to open a store.
type Config interface {
	// Identity spells the config. A store stays open across a reload for as long as it is the same.
	Identity() string
	// Open returns a Store or, for a kind that is a Cache, a *local.Cache. It calls no server.
	Open(Environment) (io.Closer, error)
}

// Columned is a Config whose tiers can each name a column.
type Columned interface {
	// Column returns that of a tier which names none.
	Column() string
}

// Dataset is a Config that says which data it reaches.
type Dataset interface {
	// Dataset returns the name of the data on its servers, and what finds those servers.
	Dataset() (name string, addresses []string)
}

// Located is a Config with options, such as timeouts and passwords, that do not change which data it reaches.
type Located interface {
	// Location spells the options that decide which data the store reaches, and on which server each key is.
	Location() string
}

// Private is a Config that may keep its values in a way that other programs do not.
type Private interface{ Private() bool }

// Restricted is a Config whose servers can deny single commands or keys, as an ACL does.
// That such a store answers does not show that it will do what the rules ask.
type Restricted interface{ Restricted() }
