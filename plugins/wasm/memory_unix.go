//go:build unix

package wasm

import "syscall"

// newMemory maps pages outside Go's heap, where the collector would count the untouched ones as live.
func newMemory(most uint64) (*memory, error) {
	bytes, err := syscall.Mmap(-1, 0, int(most), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, err
	}
	return &memory{bytes: bytes[:0]}, nil
}

func (m *memory) release() error { return syscall.Munmap(m.bytes[:cap(m.bytes)]) }
