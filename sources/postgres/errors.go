package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// connectError is pgx's error with a shorter text.
type connectError struct {
	error
	text string
}

func (e connectError) Error() string { return e.text }
func (e connectError) Unwrap() error { return e.error }

// withRealCause shortens a failure to connect. pgx lists every attempt, and by default tries each server with and without TLS.
// A refusal of TLS is not the cause if the same server was then tried without it.
func withRealCause(err error) error {
	failure, ok := errors.AsType[*pgconn.ConnectError](err)
	if !ok {
		return err
	}
	attempts := strings.Split(failure.Unwrap().Error(), "\n")
	var causes []string
	for _, attempt := range attempts {
		server, refusedTLS := strings.CutSuffix(attempt, "tls error: server refused TLS connection")
		isRetry := func(other string) bool { return other != attempt && strings.HasPrefix(other, server) }
		if !slices.Contains(causes, attempt) && (!refusedTLS || !slices.ContainsFunc(attempts, isRetry)) {
			causes = append(causes, attempt)
		}
	}
	return connectError{err, fmt.Sprintf("cannot connect to the database %s as %s: %s", failure.Config.Database, failure.Config.User, strings.Join(causes, "; "))}
}
