package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/vectors"
)

// printIndexEstimates prints what a million vectors would cost in each index. Only storage knows how many there are.
func (a *app) printIndexEstimates(p *plan.Plan) {
	const million, usualLength, usualIDBytes = 1_000_000, 64, 8
	for _, x := range p.Indexes {
		length := x.Vector.Length
		if recipe := x.Records[0].Source.Recipe; recipe != nil {
			length = recipe.VectorLength
		}
		condition := "of %d numbers"
		if length == 0 {
			condition = "if they have %d numbers"
		}
		length = cmp.Or(length, usualLength)
		size := humanize.IBytes(uint64(vectors.EstimateBytes(million, length, million*usualIDBytes)))
		a.printf("the index of %s takes about %s of memory on each node for a million vectors %s", x.Name, size, fmt.Sprintf(condition, length))
	}
	if len(p.Indexes) > 0 {
		a.printf("A rebuild takes twice that for a while. --connect measures the stored vectors.\n")
	}
}

// printIndexSizes builds each index as a daemon would, and prints what it takes.
func (a *app) printIndexSizes(r *runner.Runner) error {
	for _, x := range r.Plan.Indexes {
		index, err := r.Reader.Index(x).Await(context.Background())
		if err != nil {
			return err
		}
		if index.Len() == 0 {
			a.printf("the index of %s is empty: %s", x.Name, howToFill(r.Plan, x))
			continue
		}
		a.printf("the index of %s takes %s of memory on each node, for %s of %d numbers",
			x.Name, humanize.IBytes(uint64(index.Bytes())), plural(index.Len(), "vector"), index.Length())
	}
	return nil
}

// howToFill names the command that stores the vectors of an index.
func howToFill(p *plan.Plan, x *plan.VectorIndex) string {
	records := x.Records[0].Source
	for _, s := range p.Sources {
		switch {
		case s.Recipe == nil || !s.SharesKeysWith(records) || s.Schema.FieldIndex(x.Vector.Name) < 0:
		case s.Recipe.NeedsLog():
			return fmt.Sprintf("run `recod build LOG %s`", s.Name)
		default:
			return fmt.Sprintf("load %s if you have not, and run `recod build %s`", s.Recipe.Catalogue.Name, s.Name)
		}
	}
	return fmt.Sprintf("run `recod load %s FILE`, with a column named %s", records.Name, x.Vector.Name)
}
