//go:build !unix

package wasm

func newMemory(most uint64) (*memory, error) { return &memory{bytes: make([]byte, 0, most)}, nil }

func (*memory) release() error { return nil }
