package wasm

import (
	"syscall"

	"github.com/tetratelabs/wazero/experimental"
)

// memory is the linear memory of one instance. Its maximum size is reserved at the start, so growing it copies
// nothing. Only the pages that the guest touches use physical memory.
type memory struct {
	bytes   []byte
	refused bool // the guest asked for more than the maximum
}

// newMemory maps pages outside Go's heap, where the collector would count the untouched pages as live.
func newMemory(maxBytes uint64) (*memory, error) {
	bytes, err := syscall.Mmap(-1, 0, int(maxBytes), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return &memory{bytes: bytes[:0]}, nil
}

func (m *memory) release() error { return syscall.Munmap(m.bytes[:cap(m.bytes)]) }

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

// Free implements experimental.LinearMemory, and does nothing. wazero can call Free in the middle of a call, and
// does not call it after a failed start, so the instance calls release instead.
func (*memory) Free() {}
