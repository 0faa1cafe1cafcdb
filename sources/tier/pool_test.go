package tier

import (
	"testing"

	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/store"
)

func TestLeasesShareASuppliedStore(t *testing.T) {
	p := &Pool{Supplied: map[string]sources.Store{"own": nil}}
	first, _ := p.Lease().Store(&store.Declaration{Name: "own"})
	second, _ := p.Lease().Store(&store.Declaration{Name: "own"})
	if first != second {
		t.Error("each lease would allow it more calls that hang")
	}
}
