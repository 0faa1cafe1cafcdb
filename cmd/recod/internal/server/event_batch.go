package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
)

// batchEntry is one event of a batch, as it was sent.
type batchEntry struct {
	json.RawMessage
	line int // the line of the body that it starts on, from 1
}

// recordBatch records the events in a request's body. Params in the query string apply to all of them.
func (a api) recordBatch(ctx context.Context, w http.ResponseWriter, r *http.Request) (unrecorded []string, _ error) {
	shared, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	body, err := readBody(w, r, limit.RequestBytes)
	if err != nil {
		return nil, err
	}
	entries, err := splitBatch(body)
	if err != nil {
		return nil, err
	}
	if err := chargeBatch(r, len(entries), len(shared)); err != nil {
		return nil, err
	}
	batch := make([]engine.Event, len(entries))
	for i, entry := range entries {
		batch[i], err = a.batchEvent(entry, maps.Clone(shared))
		if err != nil {
			return nil, entry.refusal(i, err)
		}
		batch[i].RequestID = requestIDOf(w)
	}
	unrecorded, err = a.engine.RecordAll(ctx, batch...)
	failed, ok := errors.AsType[*engine.BatchError](err)
	switch {
	case !ok:
		return unrecorded, err
	case errors.Is(err, engine.ErrUnavailable):
		return nil, fmt.Errorf("event %d, on line %d: %w. Other events of the batch may have been recorded, and only those with an event_id count once if sent again",
			failed.Index+1, entries[failed.Index].line, failed.Err)
	}
	return nil, entries[failed.Index].refusal(failed.Index, failed.Err)
}

// chargeBatch charges the request's memory allowance for its events, each of which has a copy of the query's params.
func chargeBatch(r *http.Request, events, queryParams int) error {
	const bytesPerEvent = 512
	return memory.AllowanceOf(r.Context()).Take(events * (bytesPerEvent + bytesPerPart*queryParams))
}

// refusal returns the error for a batch that an entry makes invalid. It does not wrap the cause, so that its status is 400 even
// for an unknown event.
func (e batchEntry) refusal(index int, cause error) error {
	return fmt.Errorf("event %d, on line %d: %s", index+1, e.line, cause.Error())
}

func (a api) batchEvent(entry batchEntry, params map[string]any) (engine.Event, error) {
	if entry.RawMessage[0] != '{' {
		return engine.Event{}, errors.New(`it must be a JSON object, such as {"event": "watch", "item": "v42"}`)
	}
	if err := payload.AddMembers(params, entry.RawMessage); err != nil {
		return engine.Event{}, err
	}
	return payload.NamedEvent(params, a.engine.HasParam)
}

// splitBatch returns the values of a body that is a JSON array or JSON Lines.
func splitBatch(body []byte) (entries []batchEntry, _ error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	isArray := bytes.HasPrefix(bytes.TrimSpace(body), []byte("["))
	if isArray {
		_, _ = decoder.Token() // the bracket, which is known to be there
	}
	line := 1
	counted := 0 // the bytes whose line feeds are in line
	for decoder.More() {
		if len(entries) == limit.BatchEvents {
			return nil, fmt.Errorf("the batch has more than the limit of %d events", limit.BatchEvents)
		}
		start := len(body) - len(bytes.TrimLeft(body[decoder.InputOffset():], ", \t\r\n"))
		line += bytes.Count(body[counted:start], []byte("\n"))
		counted = start
		entry := batchEntry{line: line}
		if err := decoder.Decode(&entry.RawMessage); err != nil {
			return nil, entry.refusal(len(entries), fmt.Errorf("it is not valid JSON: %w", err))
		}
		entries = append(entries, entry)
	}
	rest := string(bytes.TrimSpace(body[decoder.InputOffset():]))
	switch {
	case isArray && rest != "]" || !isArray && rest != "":
		return nil, fmt.Errorf("the body is not a JSON array or JSON Lines: it goes wrong after event %d", len(entries))
	case !isArray && entries == nil:
		return nil, errors.New("the body is empty; send a JSON array or JSON Lines of events")
	}
	return entries, nil
}
