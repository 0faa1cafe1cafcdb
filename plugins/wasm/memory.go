package wasm

import "github.com/tetratelabs/wazero/experimental"

// memory is the linear memory of one instance. All that it may grow to is reserved at the start, so
// growing copies nothing, and only the pages that the guest touches are real.
type memory struct {
	bytes   []byte
	refused bool // the guest asked for more than that
}

// Allocate implements experimental.MemoryAllocator.
func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements experimental.LinearMemory.
func (m *memory) Reallocate(size uint64) []byte {
	if size > uint64(cap(m.bytes)) {
		m.refused = true
		return nil
	}
	m.bytes = m.bytes[:size]
	return m.bytes[:size:size]
}

// Free implements experimental.LinearMemory. wazero can call it in the middle of a call, and does not
// after a failed start, so the instance releases its memory itself.
func (*memory) Free() {}
