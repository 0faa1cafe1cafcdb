package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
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

// checkDerivedSources notes each derived source whose stored values were made by other rules. It returns an error if writes can
// no longer derive one.
func (a *app) checkDerivedSources(p *plan.Plan, lease *tier.Lease) error {
	for _, s := range p.Sources {
		if !s.Derived() {
			continue
		}
		difference, err := differenceFromStored(p, s, lease)
		if _, needsBuild := errors.AsType[plan.NeedsBuildError](err); needsBuild {
			return fmt.Errorf("%s: %w: run `recod build %s`", s.Name, err, s.Name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		if difference != "" {
			a.notef("note: %s: %s. Writes keep to the stored options until you run `recod build %s`", s.Name, difference, s.Name)
		}
	}
	return nil
}

func differenceFromStored(p *plan.Plan, s *plan.Source, lease *tier.Lease) (string, error) {
	w, err := tier.NewWriter(p, s, lease)
	if err != nil {
		return "", err
	}
	learnt, err := w.ReadLearnt(context.Background())
	if err != nil || learnt == nil {
		return "", err
	}
	return s.Recipe.Derive.Difference(learnt)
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
			x.Name, humanize.IBytes(uint64(index.Bytes())), plural(index.Len(), "vector"), index.Dimensions())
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
