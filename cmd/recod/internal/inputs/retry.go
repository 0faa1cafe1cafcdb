package inputs

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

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
	var afterFailure <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.retries:
		case <-afterFailure:
		}
		afterFailure = nil
		if err := w.retrySetAside(ctx); err != nil && ctx.Err() == nil {
			w.logger.Warn("the messages that were set aside were not all tried again; the rest will be soon", "error", err)
			afterFailure = time.After(time.Minute)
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
	unfinished, err := w.aside.Unfinished()
	if unfinished.Files != nil {
		accepted, err = w.try(ctx, unfinished)
	}
	if err != nil {
		return err
	}
	for files := range slices.Chunk(w.aside.Files(), retryMessages) {
		attempt, err := w.aside.Begin(files)
		if err != nil {
			return err
		}
		n, err := w.try(ctx, attempt)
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

// try stores the messages of an attempt, and returns how many were accepted. After an error, the attempt is unfinished.
func (w *worker) try(ctx context.Context, attempt setaside.Attempt) (accepted int, _ error) {
	var readable []string
	var kept []setaside.Message
	var messages []delivered
	for at, file := range attempt.Files {
		m, err := w.aside.Read(file)
		if err != nil || m.Body == nil {
			continue // It has been deleted, or is counted among those that are left.
		}
		readable = append(readable, file)
		kept = append(kept, m)
		messages = append(messages, delivered{input.Message{Name: m.Name, Stream: attempt.Stream, Offset: uint64(at), Time: m.Time, Body: m.Body}, m.Counted})
	}
	patience, cancel := context.WithTimeout(ctx, holdTimeout)
	defer cancel()
	p := activePlan(w.engine)
	// A stop waits for these few messages, so that their files are deleted once they are stored.
	outcomes, err := w.store(context.WithoutCancel(ctx), p, messages, w.retrier(patience, p))
	for i, outcome := range outcomes {
		err = errors.Join(err, w.updateFile(readable[i], kept[i], outcome))
		if outcome.Refusal == nil && !outcome.IsSkipped {
			accepted++
		}
	}
	w.count(stored, accepted)
	if err != nil {
		return accepted, err
	}
	return accepted, w.aside.End()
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
