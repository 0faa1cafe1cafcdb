package remote

import (
	"context"
	"slices"

	"github.com/recod/recod/sources/store"
)

// Batch is a set of reads or writes, with the functions that send each of them to its server.
type Batch[Item, Result any] struct {
	Guard     *Guard
	Operation Operation
	Items     []Item
	// PerCall is the limit on items in one call. A server must be able to handle that many well within the timeout.
	PerCall int
	// Server returns the server that an item goes to.
	Server func(Item) string
	// Call sends items to one server, and returns a result for each item. An error means that the server failed.
	Call func(ctx context.Context, server string, items []Item) ([]Result, error)
}

// Scatter groups the items by server, and makes all the calls concurrently. As each call ends, Scatter passes its
// outcome to gather, with the positions of the call's items in Items. Calls of gather do not overlap.
func (b Batch[Item, Result]) Scatter(ctx context.Context, gather func(positions []int, results []Result, err error)) {
	byServer := map[string][]int{}
	for i, item := range b.Items {
		server := b.Server(item)
		byServer[server] = append(byServer[server], i)
	}
	gathers := make(chan func())
	calls := 0
	for server, all := range byServer {
		for positions := range slices.Chunk(all, b.PerCall) {
			items := make([]Item, len(positions))
			for i, at := range positions {
				items[i] = b.Items[at]
			}
			calls++
			go func() {
				results, err := Call(ctx, b.Guard, b.Operation, server, func(ctx context.Context) ([]Result, error) {
					return b.Call(ctx, server, items)
				})
				gathers <- func() { gather(positions, results, err) }
			}()
		}
	}
	for range calls {
		(<-gathers)()
	}
}

// ReadBatch implements store.Store's Read for a store that keeps each key on one server.
func ReadBatch(ctx context.Context, b Batch[store.Key, store.Result], deliver func([]store.Answer)) {
	b.Scatter(ctx, func(positions []int, results []store.Result, err error) {
		answers := make([]store.Answer, len(positions))
		for i, at := range positions {
			answers[i].At = at
			answers[i].Err = err
			if err == nil {
				answers[i].Result = results[i]
			}
		}
		deliver(answers)
	})
}

// WriteBatch sends a batch of writes, and returns their outcomes in the order of Items.
func WriteBatch[Item any](ctx context.Context, b Batch[Item, store.Outcome]) []store.Outcome {
	outcomes := make([]store.Outcome, len(b.Items))
	b.Scatter(ctx, func(positions []int, results []store.Outcome, err error) {
		for i, at := range positions {
			outcomes[at].Err = err
			if err == nil {
				outcomes[at] = results[i]
			}
		}
	})
	return outcomes
}
