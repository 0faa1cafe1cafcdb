package tier

import (
	"iter"

	"github.com/recod/recod/rules/plan"
)

// alias is a storage tier, of any source, that may read what is written to one of the Writer's.
type alias struct {
	source        *plan.Source
	reads, writes *plan.Tier
}

// keyPartOf returns the key part by which the alias knows a key of the Writer's source, if it does.
func (a alias) keyPartOf(written string) (string, bool) {
	return a.reads.Key.KeyPartOf(a.writes.Key.Key(written))
}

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

func keyPartsOf(keyPartOf func(key string) (string, bool), keys []string) (keyParts []string) {
	for _, key := range keys {
		if keyPart, ok := keyPartOf(key); ok {
			keyParts = append(keyParts, keyPart)
		}
	}
	return keyParts
}

// members yields what a filter has to hold for the given keys of the Writer's source.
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
