// Package catalog lists the kinds of step, store, plugin and method that this build of recod has.
package catalog

import (
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/process"
	"github.com/recod/recod/plugins/wasm"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/steps"
	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/hbase"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/sources/memcached"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/redis"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/train/methods"
)

// New returns the catalog, with the names of any stores that an embedding program supplies.
func New(supplied ...string) plan.Catalog {
	return plan.Catalog{
		Steps:    steps.Kinds,
		Stores:   []store.Kind{local.Kind(), embedded.Kind(), memcached.Kind(), redis.Kind(), hbase.Kind(), migration.Kind()},
		Runtimes: []host.Kind{wasm.Kind(), process.Kind()},
		Methods:  methods.Kinds,
		Supplied: supplied,
	}
}
