package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// withoutLive leaves out of a full build from the journal the histories and counters that live events keep. Merging the same events
// again would bring back what has been deleted since, and would count what their conditions refused at the time.
func (b *Builder) withoutLive(ctx context.Context, all []*plan.Source) (others []*plan.Source, _ error) {
	if !b.Journal || b.Named || b.Overwrite {
		return all, nil
	}
	var live []string
	for _, s := range all {
		isLive, err := HoldsAny(ctx, b.Lease, s, b.keysOfEvents(s))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", s.Name, err)
		case isLive:
			live = append(live, s.Name)
		default:
			others = append(others, s)
		}
	}
	if live != nil {
		b.Note(fmt.Sprintf("left %s alone, since live events keep %s; to merge the journal into a source anyway, name it",
			english.WordSeries(live, "and"), english.PluralWord(len(live), "it", "them")))
	}
	return others, nil
}

// keysOfEvents returns the key parts that the log changes in a history or a counter that events write. It returns nil for any other source.
func (b *Builder) keysOfEvents(s *plan.Source) []string {
	switch {
	case s.Recipe == nil:
		return withKeysOf(b.Replayed.Counts[s].Removed, b.Replayed.Counts[s].KeyParts)
	case s.Recipe.HistoryLength > 0 && slices.ContainsFunc(b.Plan.ActionsOn(s), (*plan.Action).Inserts):
		return withKeysOf(b.Replayed.Histories[s].Removed, b.history(s).KeyParts)
	}
	return nil
}

// HoldsAny reports whether storage holds a list or a count under any of some key parts. It reads only an even sample of them.
func HoldsAny(ctx context.Context, lease *tier.Lease, s *plan.Source, keyParts []string) (bool, error) {
	const sampleSize, keysPerRead = 1000, 50
	sample := make([]string, min(len(keyParts), sampleSize))
	for i := range sample {
		sample[i] = keyParts[i*len(keyParts)/len(sample)]
	}
	for chunk := range slices.Chunk(sample, keysPerRead) {
		stored, err := tier.ReadStored(ctx, lease, s, chunk)
		if err != nil {
			return false, err
		}
		for _, cell := range stored {
			if s.Schema.Type == value.ListType || hasCount(s.Schema, cell) {
				return true, nil
			}
		}
	}
	return false, nil
}

// hasCount reports whether a record has a count. It may have only the fields that were loaded.
func hasCount(schema *value.Schema, record *value.Cell) bool {
	for i, f := range schema.Fields {
		if f.IsCounter() && record.Field(i).Num != 0 {
			return true
		}
	}
	return false
}
