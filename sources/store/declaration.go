package store

import (
	"cmp"
	"fmt"
	"strings"
)

// Declaration is a store as the rules declare it.
type Declaration struct {
	Name, Kind string
	Abilities
	// Config is nil for a store that an embedding program supplies.
	Config *Config
	// Prefix starts the keys that recod keeps in the store for itself.
	Prefix string
	// Parts are the stores that a migration is made of. The first part is the store that has the data.
	Parts []*Declaration
}

// Origin returns the store by which d's data is known: d itself, or the first part of a migration.
// Caches and Bloom filters therefore stay valid when a migration takes the place of a store.
func (d *Declaration) Origin() *Declaration {
	if d.Parts != nil {
		return d.Parts[0]
	}
	return d
}

// Dataset returns the store's Config.Dataset and Config.Addresses. A supplied store has neither.
func (d *Declaration) Dataset() (name string, addresses []string) {
	if d.Config == nil {
		return "", nil
	}
	return d.Config.Dataset, d.Config.Addresses
}

// DefaultColumn returns the column of a tier that names none, or "" if the store has no columns.
func (d *Declaration) DefaultColumn() string {
	config := d.Origin().Config
	if config == nil || config.Column == nil {
		return ""
	}
	return config.Column(nil)
}

// Identity returns text that is the same for two stores, of any plans, if one open store can serve both.
func (d *Declaration) Identity() string {
	if d.Config == nil {
		return d.Name
	}
	return d.Name + " " + d.Kind + " " + d.Config.Identity
}

// Location returns text that is the same for two stores, of any plans, if both find the same value under each key.
func (d *Declaration) Location() string {
	origin := d.Origin()
	if origin.Config == nil || origin.Config.Location == "" {
		return origin.Identity()
	}
	return origin.Name + " " + origin.Kind + " " + origin.Config.Location
}

// OwnKey returns the name of a key that recod keeps for itself, such as a cache entry or a Bloom filter's shard.
// The 1 in the name is the version of these keys' layout.
func (d *Declaration) OwnKey(owner, name string) string {
	return cmp.Or(d.Prefix, "recod") + ":1:" + owner + ":" + name
}

// BuildRecords returns the prefix of the keys in which builds keep their records. A source's name cannot
// contain a dot, so these keys cannot collide with a cache's.
func (d *Declaration) BuildRecords() string { return d.OwnKey("build.record", "") }

// BuildManifest returns the key of the list of builds.
func (d *Declaration) BuildManifest() string { return d.OwnKey("build.manifest", "all") }

// BuildOutputs returns the prefix of the keys that hold what builds have made.
func (d *Declaration) BuildOutputs() string { return d.OwnKey("build.output", "") }

// BuildOutput returns the prefix of the keys that hold what one build made of the source or model with an id.
func (d *Declaration) BuildOutput(id string, build int) string {
	return fmt.Sprintf("%s%s:%d:", d.BuildOutputs(), id, build)
}

// BuildOutputRecord returns the key of the record of what one build made of the source or model with an id.
func (d *Declaration) BuildOutputRecord(id string, build int) string {
	return fmt.Sprintf("%s%s.%d", d.BuildRecords(), id, build)
}

// ChangeLogs returns the prefix of the keys of change logs.
func (d *Declaration) ChangeLogs() string { return d.OwnKey("change.log", "") }

// Owns reports whether recod keeps a key for itself.
func (d *Declaration) Owns(key string) bool {
	return strings.HasPrefix(key, strings.TrimSuffix(d.OwnKey("", ""), ":"))
}
