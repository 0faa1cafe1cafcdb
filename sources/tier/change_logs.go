package tier

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/sources/changelog"
)

// logTimeout is how long a write waits for its change log.
const logTimeout = 10 * time.Second

// catchUpTimeout is how long a write waits for the node's indexes. One may have a backlog, or also read a store that is down.
const catchUpTimeout = time.Second

// openLogs opens the change logs of the Writer's tiers that are indexed. A build's output needs none: whatever changes it
// once it is served also changes the source's own keys.
func (w *Writer) openLogs() error {
	for _, tier := range w.source.Storage {
		if tier.Build != 0 || !w.plan.IsIndexed(tier) {
			continue
		}
		log, err := w.lease.changeLog(tier)
		if err != nil {
			return err
		}
		w.logs = append(w.logs, log)
	}
	return nil
}

// logChanges adds keys to the change logs. On a node, it also waits for the node's own indexes to read them.
func (w *Writer) logChanges(ctx context.Context, keys iter.Seq2[string, error]) error {
	if w.logs == nil {
		return nil
	}
	var keyParts []string
	mustReset := false
	for key, err := range keys {
		if err != nil || len(keyParts) == changelog.MostKeys { // The log cannot name every key.
			mustReset = true
			break
		}
		keyPart, _ := w.source.Key.KeyPartOf(key)
		keyParts = append(keyParts, keyPart)
	}
	return w.updateLogs(ctx, func(ctx context.Context, log *changelog.Log) error {
		if mustReset {
			return log.Reset(ctx)
		}
		return log.Append(ctx, keyParts)
	})
}

// updateLogs changes each of the Writer's logs, and then has the node's indexes read them.
func (w *Writer) updateLogs(ctx context.Context, change func(context.Context, *changelog.Log) error) error {
	logging, cancel := context.WithTimeout(context.WithoutCancel(ctx), logTimeout) // A caller whose context has ended may still have changed storage.
	defer cancel()
	for _, log := range w.logs {
		if err := change(logging, log); err != nil {
			return fmt.Errorf("the vector indexes could not be told of the write, so run it again: %w", err)
		}
	}
	if w.node != nil {
		w.awaitIndexes(ctx)
	}
	return nil
}

// awaitIndexes has the node's indexes that follow the Writer's logs read them, and waits up to catchUpTimeout for that.
func (w *Writer) awaitIndexes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, r := range w.node.pool.readers.list() {
		for _, index := range r.indexes {
			if slices.ContainsFunc(w.logs, index.Follows) {
				all.Go(func() { index.CatchUp(ctx) })
			}
		}
	}
	all.Wait()
}
