package journal

import (
	"iter"
	"sync"
)

// Ahead yields the lines of Read or Skim, but parses them on another goroutine while the caller works on earlier lines.
func Ahead(lines iter.Seq2[*Line, error]) iter.Seq2[*Line, error] {
	return func(yield func(*Line, error) bool) {
		batches := make(chan []*Line, 4)
		stop := make(chan struct{})
		var failure error
		var reader sync.WaitGroup
		reader.Go(func() {
			defer close(batches)
			failure = sendInBatches(lines, batches, stop)
		})
		defer reader.Wait()
		defer close(stop)
		for batch := range batches {
			for _, line := range batch {
				if !yield(line, nil) {
					return
				}
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

// sendInBatches sends the lines until they end or stop is closed, and returns their error.
func sendInBatches(lines iter.Seq2[*Line, error], batches chan<- []*Line, stop <-chan struct{}) error {
	const batchLines = 1024
	var batch []*Line
	send := func() (sent bool) {
		select {
		case batches <- batch:
			batch = make([]*Line, 0, batchLines)
			return true
		case <-stop:
			return false
		}
	}
	defer send()
	for line, err := range lines {
		if err != nil {
			return err
		}
		batch = append(batch, line)
		if len(batch) == batchLines && !send() {
			break
		}
	}
	return nil
}
