package tier

import (
	"testing"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources"
)

func TestLeasesShareASuppliedStore(t *testing.T) {
	p := &Pool{Supplied: map[string]sources.Store{"own": nil}}
	first, _ := p.Lease().Store(&plan.Store{Name: "own"})
	second, _ := p.Lease().Store(&plan.Store{Name: "own"})
	if first != second {
		t.Error("each lease would allow it more calls that hang")
	}
}
