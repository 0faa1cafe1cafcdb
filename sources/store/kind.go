package store

import (
	"io"

	"github.com/recod/recod/rules/spec"
)

// Kind describes one kind of store, such as Redis, to the rule loader.
type Kind struct {
	// Name is the value of a store's `type` option.
	Name string
	// Title is what error messages call the kind. If it is empty, they use Name.
	Title string
	Abilities

	// Options are the options of a store of this kind.
	Options []spec.Option
	// TierOptions are the extra options of a storage tier in a store of this kind. Config.Column and Config.Query read them.
	TierOptions []spec.Option
	// Configure reads the options of the store with the given name. It reports errors on the options' nodes.
	Configure func(name string, o spec.Options) *Config
	// Default, if set, configures a store that exists under the kind's name without being declared.
	Default *Config

	// Parts is set for a kind that is made of other stores. It lists the options that name those stores.
	Parts []string
	// Join takes the place of Configure for a kind that has Parts.
	Join func(name string, o spec.Options, parts []*Declaration) *Config
}

// Abilities declares what the stores of a kind can do. The zero value is storage that reads and writes
// plain values by key.
type Abilities struct {
	// Cache marks a cache inside the process. Its Config has OpenCache in place of Open.
	Cache bool
	// Remote marks a store on the network, which can be a shared cache as well as storage.
	Remote bool
	// Scans marks a store that implements Store.Scan.
	Scans bool
	// SeeksPrefix marks a store whose Scan reads only the keys that have the prefix, and not all its keys.
	SeeksPrefix bool
	// Lists marks a store that implements Store.List.
	Lists bool
	// Transactions marks a store that implements Store.PutAll.
	Transactions bool
	// Shapes marks a store that holds every Shape, and not only Plain values.
	Shapes bool
	// Expires marks a store that removes a key of any Shape once the TTL of the key's last write has passed.
	// A write with no TTL clears the key's expiry.
	Expires bool
	// Evicts marks a store that drops keys of its own accord.
	Evicts bool
	// Restricted marks a store whose servers can deny single commands or keys, as an ACL does.
	// Such a store can answer and still refuse what the rules ask, so `check --connect` tries each operation.
	Restricted bool
	// KeyHashing is set for a store that keeps some keys under a hash of their name.
	KeyHashing *KeyHashing
}

// KeyHashing describes how a store renames the keys that its protocol cannot carry.
type KeyHashing struct {
	// StoredName returns the name under which the store keeps a key: the key itself, or its hash.
	StoredName func(key string) string
	// IsHash reports whether a stored name is a hash, from which the key cannot be recovered.
	IsHash func(name string) bool
}

// Config is one configured store: which data it reaches, and how to open it.
// Only Identity and Open are required.
type Config struct {
	// Identity formats all of the store's options. A store stays open across a reload that keeps its Identity.
	Identity string
	// Location formats only the options that decide which data the store reaches, and which server has
	// each key. Caches survive a reload that keeps it. If it is empty, Identity is used.
	Location string
	// Dataset names the data on the store's servers, such as a table. Addresses are how those servers are found.
	// Bloom filters and migrations store both, so their format must never change.
	Dataset   string
	Addresses []string

	// Column is set for a store that keeps several values under one key. It reads a tier's Kind.TierOptions,
	// and returns the tier's Place.Column. Given no options, it returns the store's default column.
	Column func(tier spec.Options) string
	// Query is set for a store that is a Describer. It reads a tier's Kind.TierOptions, which include `query` and `keys`, and
	// returns the zero Query for a tier that has none.
	Query func(tier spec.Options) Query
	// Replicated marks a store in which recod itself keeps replicas of each value. Replicas carry a stamp,
	// so other programs can neither read nor write them.
	Replicated bool

	// Open opens the store. It must not call any server.
	Open func(Environment) (Store, error)
	// OpenCache takes the place of Open for a kind that is a Cache. It returns a *local.Cache.
	OpenCache func(Environment) io.Closer
	// Settings holds anything that the kind's own commands need. The core does not read it.
	Settings any
}
