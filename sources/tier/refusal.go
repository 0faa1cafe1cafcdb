package tier

import (
	"errors"
	"fmt"
)

// refusal is the error of a write that is at fault itself, so that trying it again cannot help.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// IsRefusal reports whether a write failed for what it would have stored, and not because a store failed.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}
