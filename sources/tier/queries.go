package tier

import (
	"context"
	"errors"
	"fmt"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/store"
)

// CheckWritable returns a refusal if recod cannot write a source, because a query reads it.
func CheckWritable(s *plan.Source) error {
	if tier := s.QueryTier(); tier != nil {
		return refusef("%s is read by a query in %s, and recod never writes to a site's own tables: change the data there", s.Name, tier.Store.Name)
	}
	return nil
}

// checkQuery has a store check a tier's query, and checks the query's columns against the source.
func checkQuery(ctx context.Context, in store.Store, s *plan.Source, tier *plan.Tier) error {
	describer, ok := in.(store.Describer)
	if !ok {
		return errors.ErrUnsupported
	}
	q := tier.Query.Get()
	columns, err := describer.Describe(ctx, q)
	if err != nil {
		return err
	}
	err = importer.CheckColumns(s.Schema, columns)
	if err != nil && q.Keyed {
		return fmt.Errorf("%w\n(the first column is the key, and only the others are found by name)", err)
	}
	return err
}
