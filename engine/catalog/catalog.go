// Package catalog lists the kinds of step, store, plugin runtime, build method, event action and input that come with recod.
package catalog

import (
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/process"
	"github.com/recod/recod/plugins/wasm"
	"github.com/recod/recod/rules/actions"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/steps"
	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/hbase"
	"github.com/recod/recod/sources/input"
	"github.com/recod/recod/sources/kafka"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/sources/memcached"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/postgres"
	"github.com/recod/recod/sources/redis"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/train/methods"
)

// New returns a catalog of the built-in kinds.
func New() plan.Catalog {
	return plan.Catalog{
		Steps:    steps.Kinds,
		Stores:   []store.Kind{local.Kind(), embedded.Kind(), memcached.Kind(), redis.Kind(), hbase.Kind(), postgres.Kind(), migration.Kind()},
		Runtimes: []host.Kind{wasm.Kind(), process.Kind(), process.PythonKind()},
		Methods:  methods.Kinds,
		Actions:  actions.Kinds,
		Inputs:   []input.Kind{kafka.InputKind()},
	}
}
