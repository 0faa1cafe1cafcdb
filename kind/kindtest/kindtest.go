// Package kindtest runs recod's conformance suite on a kind of store.
package kindtest

import (
	"testing"

	"github.com/recod/recod/kind"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store/storetest"
)

// Store checks that a kind of store behaves as recod needs: any bytes as keys and values, large batches,
// atomic swaps and the listing of keys. The built-in stores pass the same suite.
//
// options are those of a store that is empty, written as in a rule file: `path: /tmp/x, timeout: 10s`.
// The suite leaves its keys in that store.
func Store(t *testing.T, k kind.Store, options string) {
	t.Helper()
	var catalog plan.Catalog
	if err := kind.AddTo(&catalog, []kind.Kind{k}); err != nil {
		t.Fatal(err)
	}
	added := catalog.Stores[0]
	storetest.Run(t, added, storetest.Open(t, added, "%s", options))
}
