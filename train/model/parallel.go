package model

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Progress is a callback that is told how much of a task is done. It is never called concurrently.
type Progress func(task string, done, total int)

// InParallel processes the rows from 0 to n-1 on all cores, and reports the task's progress. It calls newWorker once
// for each goroutine, so a worker can keep scratch space without a lock.
func (report Progress) InParallel(task string, n int, newWorker func() func(row int)) {
	const reports = 200
	var next atomic.Int64
	var workers sync.WaitGroup
	var reporting sync.Mutex
	report(task, 0, n)
	for range min(runtime.GOMAXPROCS(0), n) {
		workers.Go(func() {
			do := newWorker()
			for row := int(next.Add(1)) - 1; row < n; row = int(next.Add(1)) - 1 {
				do(row)
				if row%(n/reports+1) == 0 {
					reporting.Lock()
					report(task, row, n)
					reporting.Unlock()
				}
			}
		})
	}
	workers.Wait()
	report(task, n, n)
}
