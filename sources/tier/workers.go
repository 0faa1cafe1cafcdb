package tier

import (
	"sync"
	"time"
)

// workers run reads in the background. One that has finished waits a moment for another, since a store's
// client needs a deep stack, and growing a new one costs a third as much as a read.
type workers struct {
	running *sync.WaitGroup
	idle    chan func()
}

func (w *workers) start(read func()) {
	w.running.Add(1)
	select {
	case w.idle <- read:
	default:
		go work(read, w.running, w.idle)
	}
}

// dismiss ends those that are idle, which they must all be.
func (w *workers) dismiss() {
	close(w.idle)
	w.idle = make(chan func())
}

func work(read func(), running *sync.WaitGroup, next <-chan func()) {
	const patience = 20 * time.Millisecond
	bored := time.NewTimer(patience)
	for read != nil {
		read()
		running.Done()
		bored.Reset(patience)
		select {
		case read = <-next:
		case <-bored.C:
			return
		}
	}
}
