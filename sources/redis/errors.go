package redis

import (
	"fmt"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/store"
)

// isNil reports a command's own answer of nil.
func isNil(err error) bool {
	return err == goredis.Nil //nolint:errorlint // a wrapped one is a Sentinel's, which knows no such master
}

// ofKey returns the error of a command that the server refused for its key, or nil.
func ofKey(err error) error {
	switch {
	case goredis.HasErrorPrefix(err, "WRONGTYPE"):
		return store.ErrOtherShape
	case goredis.HasErrorPrefix(err, "NOPERM"):
		return err
	}
	return nil
}

func ofServer(err error) bool { return err != nil && !isNil(err) && ofKey(err) == nil }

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
