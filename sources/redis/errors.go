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

// wrongTypeError is store.ErrOtherShape in Redis's words.
type wrongTypeError struct{}

func (wrongTypeError) Error() string {
	return "the key has another of Redis's types than the tier's format says; TYPE in redis-cli shows which"
}

func (wrongTypeError) Unwrap() error { return store.ErrOtherShape }

// isNil reports a command's own answer of nil.
func isNil(err error) bool {
	return err == goredis.Nil //nolint:errorlint // a wrapped one is a Sentinel's, which knows no such master
}

// ofKey returns the error of a command that the server refused for its key, or nil.
func ofKey(command goredis.Cmder) error {
	err := command.Err()
	switch {
	case goredis.HasErrorPrefix(err, "WRONGTYPE"):
		return wrongTypeError{}
	case isDenied(command):
		return err
	}
	return nil
}

// ofServer reports whether a command failed for a cause that is not its key.
func ofServer(command goredis.Cmder) bool {
	return command.Err() != nil && !isNil(command.Err()) && ofKey(command) == nil
}

// ofConnection returns the error of a pipeline, unless that is only the server's answer to a command.
func ofConnection(err error) error {
	if _, isAnswer := err.(goredis.Error); isAnswer { //nolint:errorlint // a wrapped one is from connecting
		return nil
	}
	return err
}

// isDenied reports whether the ACL denied a command or its key. A command also gets the error of one
// that had to come before it, such as SELECT or CLUSTER SLOTS, and that is the whole server's failure.
func isDenied(command goredis.Cmder) bool {
	if !goredis.HasErrorPrefix(command.Err(), "NOPERM") {
		return false
	}
	text := command.Err().Error()
	return strings.Contains(text, " key") || strings.Contains(text, "'"+command.Name()+"'")
}

// isAccessDenied reports a server that answers, but refuses the store's user or a command that each connection needs.
func isAccessDenied(err error) bool {
	return goredis.IsPermissionError(err) || goredis.IsAuthError(err)
}

// isUnavailable reports a command that the ACL denies, or that the server or a proxy does not have.
func isUnavailable(command goredis.Cmder) bool {
	if ofConnection(command.Err()) != nil || command.Err() == nil {
		return false
	}
	text := strings.ToLower(command.Err().Error())
	return isDenied(command) || strings.Contains(text, "unknown command") || strings.Contains(text, "support")
}

// isHangUp reports a connection that was closed, and not one that timed out or could not be made.
func isHangUp(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE}, func(hangUp error) bool {
		return errors.Is(err, hangUp)
	})
}

// hints are for the answers of a server that is not what its store's options say.
var hints = [][2]string{
	{"MOVED ", "the server is a node of a Cluster: add cluster: true to its store"},
	{"unreachable: redis: nil", "the Sentinels know no master of this name"},
	{"unreachable: NOAUTH", "the Sentinels need sentinel_password"},
	{"unknown command 'get'", "if the server is a Sentinel, add master: NAME to its store"},
	{`reply: "ERROR"`, "the server is not Redis; it may be memcached"},
}

func explain(err error) error {
	for _, hint := range hints {
		if err != nil && strings.Contains(err.Error(), hint[0]) {
			return fmt.Errorf("%s (%w)", hint[1], err)
		}
	}
	return err
}
