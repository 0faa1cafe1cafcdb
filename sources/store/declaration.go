package store

import (
	"cmp"
	"slices"
	"strings"
)

// Declaration is a store as the rules declare it.
type Declaration struct {
	Name, Kind string
	Config     Config // nil for one that an embedding program supplies
	Prefix     string // of the keys that recod keeps there for itself
	// Evicts marks a store that drops keys of its own accord.
	Evicts bool
	// Parts are the stores that it is made of, if any. It stands for the first, whose data it has.
	Parts []*Declaration
}

// Origin returns the store by which its data is known, so that caches and filters stay good when a
// migration takes that one's place.
func (d *Declaration) Origin() *Declaration {
	if d.Parts != nil {
		return d.Parts[0]
	}
	return d
}

// Dataset returns what its config says as a Dataset, if anything.
func (d *Declaration) Dataset() (name string, addresses []string) {
	if dataset, ok := d.Config.(Dataset); ok {
		return dataset.Dataset()
	}
	return "", nil
}

// Private reports whether it, or a part of it, keeps its values in a way that other programs do not.
func (d *Declaration) Private() bool {
	p, ok := d.Config.(Private)
	return ok && p.Private() || slices.ContainsFunc(d.Parts, (*Declaration).Private)
}

// Identity is the same for two stores, of any plans, that can be used for each other.
func (d *Declaration) Identity() string {
	if d.Config == nil {
		return d.Name
	}
	return d.Name + " " + d.Kind + " " + d.Config.Identity()
}

// Location is the same for two stores, of any plans, that find the same value under each key.
func (d *Declaration) Location() string {
	origin := d.Origin()
	if located, ok := origin.Config.(Located); ok {
		return origin.Name + " " + origin.Kind + " " + located.Location()
	}
	return origin.Identity()
}

// OwnKey returns a key that recod keeps for itself. The 1 is the version of these keys' layout.
func (d *Declaration) OwnKey(owner, name string) string {
	return cmp.Or(d.Prefix, "recod") + ":1:" + owner + ":" + name
}

// BuildRecords returns what the keys of builds' records start with. A source's name cannot contain a dot,
// so these cannot collide with a cache's keys.
func (d *Declaration) BuildRecords() string { return d.OwnKey("build.record", "") }

// Owns reports whether a key is one that recod keeps for itself.
func (d *Declaration) Owns(key string) bool {
	return strings.HasPrefix(key, strings.TrimSuffix(d.OwnKey("", ""), ":"))
}
