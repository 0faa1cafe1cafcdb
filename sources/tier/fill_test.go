package tier

import "testing"

func TestTheQueueOfFillsIsBounded(t *testing.T) {
	for size, want := range map[int]int{10: 20_000, 1 << 20: 64} {
		busy, queued := &backend{workers: fillWorkers}, 0
		var f fill
		for f.Bytes = make([]byte, size); queued <= want && busy.push(f); {
			queued++
		}
		if queued != want {
			t.Errorf("it took %d fills of %d bytes, want %d", queued, size, want)
		}
		busy.pop()
		if !busy.push(f) {
			t.Errorf("it has no room for a fill of %d bytes after some have left", size)
		}
	}
}
