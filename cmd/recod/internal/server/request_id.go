package server

import (
	"bytes"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"

	"github.com/recod/recod/internal/requestid"
)

// requestIDHeader is in the canonical form, so that it can index an http.Header.
const requestIDHeader = "X-Request-Id"

// identify returns a handler that gives each response the caller's request id, or else a new one. It must be the server's
// outermost handler. The id is kept in the response's header alone, because a context would cost each request a copy of itself.
func identify(next http.Handler, logger *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := connOf(r)
		c.requestID[0] = firstID(r.Header)
		if c.requestID[0] == "" || requestid.Check(c.requestID[0]) != nil {
			c.requestID[0] = requestid.New()
		}
		w.Header()[requestIDHeader] = c.requestID[:]
		defer logPanic(logger, c.requestID[0])
		next.ServeHTTP(w, r)
	})
}

// requestIDOf returns the id of the request that w answers.
func requestIDOf(w http.ResponseWriter) string { return firstID(w.Header()) }

func firstID(header http.Header) string {
	if ids := header[requestIDHeader]; len(ids) > 0 {
		return ids[0]
	}
	return ""
}

// logPanic logs a handler's panic with its request's id, which the server's own message would lack. It must be deferred.
func logPanic(logger *slog.Logger, id string) {
	cause := recover()
	if cause == nil {
		return
	}
	if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it in this way too.
		logger.Error("a request panicked", requestid.Attr(id), "panic", cause, "stack", string(debug.Stack()))
	}
	panic(http.ErrAbortHandler) // The server closes the connection, and logs nothing more.
}

// withNewRequestID adds a request id to the start of a response that the server has made without any handler.
func withNewRequestID(response []byte) []byte {
	statusLine, rest, _ := bytes.Cut(response, []byte("\r\n"))
	return slices.Concat(statusLine, []byte("\r\n"+requestIDHeader+": "+requestid.New()+"\r\n"), rest)
}
