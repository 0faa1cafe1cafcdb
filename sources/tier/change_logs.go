package tier

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/recod/recod/sources/changelog"
)

// logTimeout is how long a write waits for its change log.
const logTimeout = 10 * time.Second

// openLogs opens the change logs of the Writer's tiers that are indexed.
func (w *Writer) openLogs() error {
	for _, tier := range w.source.Storage {
		if !w.plan.IsIndexed(tier) {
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

// logChanges adds keys to the change logs. On a node, it returns once the node's own indexes have them.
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
	if w.node == nil || w.logs == nil {
		return nil
	}
	for _, r := range w.node.pool.readers.list() {
		for _, index := range r.indexes {
			index.CatchUp(ctx)
		}
	}
	return nil
}
