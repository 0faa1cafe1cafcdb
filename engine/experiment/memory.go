package experiment

import (
	"iter"
	"unsafe"
)

// meter reserves the memory that a judgement takes. It keeps the first refusal, for the caller to check after each line.
type meter struct {
	reserve func(bytes int) error // nil if memory has no bound
	err     error
}

func (m *meter) charge(bytes int) {
	if m.reserve != nil && m.err == nil {
		m.err = m.reserve(bytes)
	}
}

const blockLength = 4096

// list grows in blocks. A slice of millions would need twice its size while append copied it.
type list[T any] struct {
	blocks []*[blockLength]T
	length int
}

func (l *list[T]) add(m *meter, element T) {
	if l.length%blockLength == 0 {
		m.charge(blockLength * int(unsafe.Sizeof(element)))
		l.blocks = append(l.blocks, new([blockLength]T))
	}
	*l.at(l.length) = element
	l.length++
}

func (l *list[T]) at(i int) *T { return &l.blocks[i/blockLength][i%blockLength] }

func (l *list[T]) all() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for i := range l.length {
			if !yield(i, l.at(i)) {
				return
			}
		}
	}
}
