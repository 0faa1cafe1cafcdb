package tier

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

// checkQuery has a store check a tier's query, and checks the query's columns and a sample of its rows against the source.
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
	if err != nil {
		return err
	}
	keyParts, err := sampleKeys(ctx, in, tier)
	if err != nil {
		return fmt.Errorf("keys: %w", err)
	}
	return checkRows(ctx, in, s, tier, keyParts)
}

// sampleKeys returns the first key parts that a tier's query lists. A keyed query that has no `keys` gives none.
func sampleKeys(ctx context.Context, in store.Store, tier *plan.Tier) (keyParts []string, _ error) {
	const sampleSize = 1000
	switch q := tier.Query.Get(); {
	case !q.Keyed:
		return []string{""}, nil
	case q.Keys == "":
		return nil, nil
	}
	for key, err := range in.Scan(ctx, tier.Prefix()) {
		if err != nil {
			return nil, err
		}
		keyPart, _ := tier.KeyPartOf(key)
		keyParts = append(keyParts, keyPart)
		if len(keyParts) == sampleSize {
			break
		}
	}
	slices.Sort(keyParts)
	return slices.Compact(keyParts), nil
}

// checkRows reads some keys with a tier's query, and reports those whose rows cannot be decoded.
func checkRows(ctx context.Context, in store.Store, s *plan.Source, tier *plan.Tier, keyParts []string) error {
	const keysPerRead, mostShown = 100, 5
	var faults []error
	for chunk := range slices.Chunk(keyParts, keysPerRead) {
		for i, result := range store.ReadAll(ctx, in, keysIn(tier, chunk)...) {
			_, err := cellOf(tier, s.Schema, result)
			switch {
			case err == nil:
			case !tier.Query.Get().Keyed, result.Err != nil && !errors.Is(err, store.ErrTooLarge):
				return err
			default:
				faults = append(faults, fmt.Errorf("  %.100q: %w", chunk[i], err))
			}
		}
	}
	if faults == nil {
		return nil
	}
	shown := errors.Join(faults[:min(len(faults), mostShown)]...)
	return fmt.Errorf("the rows of %d of the %d keys sampled cannot be read, such as:\n%w", len(faults), len(keyParts), shown)
}
