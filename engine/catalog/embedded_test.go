package catalog

import (
	"testing"

	"github.com/recod/recod/sources/store/storetest"
)

func TestEmbeddedConforms(t *testing.T) {
	storetest.Run(t, embeddedKind, storetest.Open(t, embeddedKind, ""))
}
