package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/memory"
)

const problemType = "application/problem+json"

// fail answers a request with the problem document for err.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	if c := connOf(r); c != nil && errors.Is(err, memory.ErrFull) {
		c.listener.refusals.refuse(w, memoryLimit)
		return
	}
	problem(w, status(err), err.Error())
}

func status(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, engine.ErrUnknownScene), errors.Is(err, engine.ErrUnknownEvent), errors.Is(err, engine.ErrUnknownExperiment):
		return http.StatusNotFound
	case errors.Is(err, engine.ErrUnavailable), errors.Is(err, context.Canceled), memory.IsRefusal(err):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// problem answers with an RFC 9457 document.
func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(status)
	_, _ = w.Write(problemDocument(status, detail, requestIDOf(w))) // it fails only if the client has gone
}

func problemDocument(status int, detail, requestID string) []byte {
	document, _ := json.Marshal(struct {
		Type      string `json:"type"`
		Title     string `json:"title"`
		Status    int    `json:"status"`
		Detail    string `json:"detail"`
		RequestID string `json:"request_id"`
	}{"about:blank", http.StatusText(status), status, detail, requestID})
	return append(document, '\n')
}
