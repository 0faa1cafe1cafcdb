package tier

import (
	"sync"
	"time"
)

// workers run reads in the background. A worker that has finished waits a moment for another read. A store's client
// needs a deep stack, and growing a new stack costs a third as much as a read.
type workers struct {
	running *sync.WaitGroup
	idle    chan func() // idle workers receive from it
}

func (w *workers) start(read func()) {
	w.running.Add(1)
	select {
	case w.idle <- read:
	default:
		go work(read, w.running, w.idle)
	}
}

// stopIdle ends the workers. All of them must be idle.
func (w *workers) stopIdle() {
	close(w.idle)
	w.idle = make(chan func())
}

func work(read func(), running *sync.WaitGroup, next <-chan func()) {
	const idleTimeout = 20 * time.Millisecond
	idle := time.NewTimer(idleTimeout)
	for read != nil {
		read()
		running.Done()
		idle.Reset(idleTimeout)
		select {
		case read = <-next:
		case <-idle.C:
			return
		}
	}
}
