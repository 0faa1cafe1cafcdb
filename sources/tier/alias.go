package tier

import (
	"iter"

	"github.com/recod/recod/rules/plan"
)

// alias is a source whose keys overlap those that a Writer writes, so a write must clear its caches too. The Writer's
// source is an alias of itself.
type alias struct {
	source *plan.Source // the source that may read the written keys
	reads  *plan.Tier   // the tier through which source reads them
	writes *plan.Tier   // the tier of the Writer's source that they are written to
}

// keyPartOf turns a key part of the Writer's source into the key part by which the alias reads the same key, if it
// does.
func (a alias) keyPartOf(written string) (string, bool) {
	return a.reads.Key.KeyPartOf(a.writes.Key.Key(written))
}

// aliasesOf returns an alias for every storage tier of the plan that may read what is written to s.
func aliasesOf(p *plan.Plan, s *plan.Source) (aliases []alias) {
	for _, writes := range s.Storage {
		for _, other := range p.Sources {
			for _, reads := range other.Storage {
				if reads.Overlaps(writes) {
					aliases = append(aliases, alias{other, reads, writes})
				}
			}
		}
	}
	return aliases
}

// keyPartsOf maps keys through keyPartOf, and leaves out the keys that it rejects.
func keyPartsOf(keyPartOf func(key string) (string, bool), keys []string) (keyParts []string) {
	for _, key := range keys {
		if keyPart, ok := keyPartOf(key); ok {
			keyParts = append(keyParts, keyPart)
		}
	}
	return keyParts
}

// members yields the members that a Bloom filter needs for the given keys of the Writer's source.
func (w *Writer) members(b *plan.Bloom, keys iter.Seq2[string, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for key, err := range keys {
			if err != nil {
				yield("", err)
				return
			}
			written, _ := w.source.Key.KeyPartOf(key)
			for _, a := range w.aliases {
				if member, ok := a.keyPartOf(written); ok && a.source.Bloom == b && !yield(member, nil) {
					return
				}
			}
		}
	}
}
