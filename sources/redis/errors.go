package redis

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/store"
)

// wrongTypeError reports Redis's WRONGTYPE answer. It wraps store.ErrOtherShape.
type wrongTypeError struct{}

func (wrongTypeError) Error() string {
	return "the key's Redis type does not match the tier's format (WRONGTYPE); check it with TYPE in redis-cli"
}

func (wrongTypeError) Unwrap() error { return store.ErrOtherShape }

// isNil reports whether err is a command's own answer of nil.
func isNil(err error) bool {
	return err == goredis.Nil //nolint:errorlint // a wrapped Nil comes from a Sentinel that knows no such master
}

// keyError returns a command's error if it concerns only the command's key: a wrong type or an ACL denial. Otherwise
// keyError returns nil.
func keyError(command goredis.Cmder) error {
	err := command.Err()
	switch {
	case goredis.HasErrorPrefix(err, "WRONGTYPE"):
		return wrongTypeError{}
	case isDenied(command):
		return err
	}
	return nil
}

// isServerFailure reports whether a command failed for a reason other than its key.
func isServerFailure(command goredis.Cmder) bool {
	return command.Err() != nil && !isNil(command.Err()) && keyError(command) == nil
}

// connectionError returns a pipeline's error, or nil if that error is only the server's answer to one command.
func connectionError(err error) error {
	if _, isAnswer := err.(goredis.Error); isAnswer { //nolint:errorlint // a wrapped answer comes from setting up the connection
		return nil
	}
	return err
}

// isDenied reports whether the ACL denied the command itself or its key. A command also inherits the error of a setup
// command, such as SELECT or CLUSTER SLOTS. Such a denial is a failure of the whole server, so isDenied is false for
// it.
func isDenied(command goredis.Cmder) bool {
	if !goredis.HasErrorPrefix(command.Err(), "NOPERM") {
		return false
	}
	text := command.Err().Error()
	return strings.Contains(text, " key") || strings.Contains(text, "'"+command.Name()+"'")
}

// isAccessDenied reports whether the server refused the store's user, or a command that each connection needs.
func isAccessDenied(err error) bool {
	return goredis.IsPermissionError(err) || goredis.IsAuthError(err)
}

// isUnavailable reports whether the ACL denies a command, or the server or a proxy does not support the command.
func isUnavailable(command goredis.Cmder) bool {
	if connectionError(command.Err()) != nil || command.Err() == nil {
		return false
	}
	text := strings.ToLower(command.Err().Error())
	return isDenied(command) || strings.Contains(text, "unknown command") || strings.Contains(text, "support")
}

// isDisconnect reports whether an open connection was closed. It is false for a timeout and for a failed dial.
func isDisconnect(err error) bool {
	disconnects := []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(disconnects, func(target error) bool { return errors.Is(err, target) })
}

// hints has advice for the errors which show that a server does not match its store's options.
var hints = []struct{ errorText, advice string }{
	{"MOVED ", "the server is a node of a Cluster: add cluster: true to its store"},
	{"unreachable: redis: nil", "the Sentinels know no master of this name"},
	{"unreachable: NOAUTH", "the Sentinels need sentinel_password"},
	{"unknown command 'get'", "if the server is a Sentinel, add master: NAME to its store"},
	{`reply: "ERROR"`, "the server is not Redis; it may be memcached"},
}

// withHint adds the matching advice from hints to an error, if any matches.
func withHint(err error) error {
	for _, hint := range hints {
		if err != nil && strings.Contains(err.Error(), hint.errorText) {
			return fmt.Errorf("%s (%w)", hint.advice, err)
		}
	}
	return err
}
