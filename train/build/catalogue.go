package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// readCatalogues reads the item records that the sources' recipes need. The result is keyed by the source of the
// records.
func (b *Builder) readCatalogues(ctx context.Context, all []*plan.Source) (_ map[*plan.Source]plan.Records, err error) {
	catalogues := map[*plan.Source]plan.Records{}
	all = slices.DeleteFunc(slices.Clone(all), func(s *plan.Source) bool { return s.Recipe == nil })
	for _, s := range all {
		from := s.Recipe.Catalogue
		if from == nil || catalogues[from] != nil {
			continue
		}
		readers := slices.DeleteFunc(slices.Clone(all), func(s *plan.Source) bool { return s.Recipe.Catalogue != from })
		catalogues[from], err = b.readCatalogue(ctx, b.Plan.Sources[from.Index], readers)
		if err != nil {
			return nil, fmt.Errorf("%s needs %s: %w", s.Name, from.Name, err)
		}
	}
	return catalogues, nil
}

// readCatalogue reads from a source the records of the items that some built sources learn from. If one of those asks
// for all records, it also reads every other record that it can list.
func (b *Builder) readCatalogue(ctx context.Context, s *plan.Source, readers []*plan.Source) (plan.Records, error) {
	b.Began(s)
	b.progress("reading", 0, 1)
	var logged []string
	for _, reader := range readers {
		if t := b.Trainers[reader.Recipe]; t != nil {
			logged = append(logged, t.Items...)
		}
	}
	logged = value.Heap.Unscored(logged).IDs() // drops the repeats
	whole := slices.ContainsFunc(readers, func(s *plan.Source) bool { return s.Recipe.AllRecords })
	ids := logged
	complete := true
	if whole {
		listed, listedAll, err := tier.ListStored(ctx, b.Lease, b.Plan, s)
		if err != nil {
			return nil, err
		}
		ids = slices.Compact(slices.Sorted(slices.Values(slices.Concat(logged, listed))))
		complete = listedAll
	}
	records, err := tier.ReadStored(ctx, b.Lease, s, ids)
	if err != nil {
		return nil, err
	}
	unknown := slices.DeleteFunc(slices.Clone(logged), func(id string) bool { return records[id] != nil })
	remedy := fmt.Sprintf("run `recod load %s FILE` first, with the same --data", s.Name)
	if s.QueryTier() != nil {
		remedy = "check its tier's query and keys"
	}
	switch {
	case len(logged) == 0 && !complete:
		return nil, errors.New("its keys cannot be listed, so name a log whose watches have the items")
	case len(logged) == 0 && len(records) == 0:
		return nil, fmt.Errorf("it has no records: %s", remedy)
	case len(logged) > 0 && len(unknown) == len(logged):
		return nil, fmt.Errorf("it has no record of any item in the log, such as %.100q: %s", unknown[0], remedy)
	case len(unknown) > 0:
		b.Note(fmt.Sprintf("%d of the log's items, such as %.100q, have no record in %s, so nothing is built from their fields", len(unknown), unknown[0], s.Name))
	}
	if !complete {
		b.Note(fmt.Sprintf("the keys of %s cannot be listed, so an item is known only once someone has watched it", s.Name))
	}
	return records, nil
}

// deriveChanged makes a built source's values again for the records that have been written or deleted since the build read them.
// Those writes had derived their own values, and the build has just replaced them with older ones.
// It does the same for the records that the build made no value for, since a write may have given them one by earlier options.
func (b *Builder) deriveChanged(ctx context.Context, w *tier.Writer, catalogue *plan.Source, before plan.Records, made []string) error {
	const recordsPerRead = 1000
	ids, _, err := tier.ListStored(ctx, b.Lease, b.Plan, catalogue)
	if err != nil {
		return err
	}
	ids = slices.AppendSeq(ids, maps.Keys(before))
	slices.Sort(ids)
	made = slices.Sorted(slices.Values(made))
	var changed []string
	for chunk := range slices.Chunk(slices.Compact(ids), recordsPerRead) {
		now, err := tier.ReadStored(ctx, b.Lease, catalogue, chunk)
		if err != nil {
			return err
		}
		for _, id := range chunk {
			_, wasMade := slices.BinarySearch(made, id)
			if !wasMade || !isSameRecord(catalogue.Schema, before[id], now[id]) {
				changed = append(changed, id)
			}
		}
	}
	return w.Derive(ctx, changed)
}

// isSameRecord compares two records, of which nil is one that is absent.
func isSameRecord(schema *value.Schema, a, b *value.Cell) bool {
	if a == nil || b == nil {
		return a == b
	}
	return bytes.Equal(native.Append(nil, schema, a), native.Append(nil, schema, b))
}
