package inputs

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/setaside"
	"github.com/recod/recod/sources/input"
)

// retryMessages is how many of the messages that were set aside are in memory at once.
const retryMessages = 100

// askForRetry has the messages that were set aside tried again, because new rules may accept them.
func (w *worker) askForRetry() {
	select {
	case w.retries <- struct{}{}:
	default:
	}
}

func (w *worker) keepRetrying(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.retries:
		}
		if err := w.retrySetAside(ctx); err != nil && ctx.Err() == nil {
			w.logger.Warn("the messages that were set aside were not all tried again; the next reload tries them", "error", err)
		}
	}
}

// retrySetAside stores those of the messages that were set aside which the active rules accept, and deletes their files.
func (w *worker) retrySetAside(ctx context.Context) error {
	unlock, err := w.aside.Lock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	accepted := 0
	for files := range slices.Chunk(w.aside.Files(), retryMessages) {
		n, err := w.retryFiles(ctx, files)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		accepted += n
	}
	left := len(w.aside.Files())
	if accepted+left > 0 {
		w.logger.Info("the messages that were set aside have been tried again", "stored", accepted, "left", left)
	}
	return nil
}

// retryFiles tries the messages of some files again, and returns how many were stored.
func (w *worker) retryFiles(ctx context.Context, files []string) (accepted int, _ error) {
	// The counters' receipts have moved past these messages' own offsets, so the files make a stream of their own.
	stream := xxhash.Sum64String(strings.Join(files, " "))
	var readable []string
	var kept []setaside.Message
	var messages []delivered
	for at, file := range files {
		m, err := w.aside.Read(file)
		if err != nil || m.Body == nil {
			continue // It is counted among those that are left.
		}
		readable = append(readable, file)
		kept = append(kept, m)
		messages = append(messages, delivered{input.Message{Name: m.Name, Stream: stream, Offset: uint64(at), Time: m.Time, Body: m.Body}, m.Counted})
	}
	p := activePlan(w.engine)
	// A stop waits for these few messages, so that their files are deleted once they are stored.
	outcomes, err := w.store(context.WithoutCancel(ctx), p, messages, w.retrier(ctx, p))
	for i, outcome := range outcomes {
		err = errors.Join(err, w.updateFile(readable[i], kept[i], outcome))
		if outcome.Refusal == nil {
			accepted++
		}
	}
	w.count(stored, accepted)
	return accepted, err
}

// updateFile makes a message's file agree with its new outcome.
func (w *worker) updateFile(file string, m setaside.Message, outcome events.Outcome) error {
	if outcome.Refusal == nil {
		return w.aside.Remove(file)
	}
	if m.Reason == outcome.Refusal.Error() && m.Counted == outcome.Counted {
		return nil
	}
	m.Reason = outcome.Refusal.Error()
	m.Counted = outcome.Counted
	return w.aside.Update(file, m)
}
