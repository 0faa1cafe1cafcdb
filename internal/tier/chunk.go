package tier

import (
	"iter"

	"github.com/recod/recod/internal/store"
)

// A chunk of writes ends at either of these.
const (
	chunkKeys  = 1_000
	chunkBytes = 4 << 20
)

func sizeOf(w store.Write) int {
	const perMember = 32
	return len(w.Bytes) + perMember*len(w.Members)
}

// inChunks hands the items to do, a chunk at a time, until either fails.
func inChunks[T any](items iter.Seq2[T, error], size func(T) int, do func([]T) error) error {
	var chunk []T
	bytes := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		if chunk, bytes = append(chunk, item), bytes+size(item); len(chunk) < chunkKeys && bytes < chunkBytes {
			continue
		}
		if err := do(chunk); err != nil {
			return err
		}
		chunk, bytes = nil, 0
	}
	return do(chunk)
}
