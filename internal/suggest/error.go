package suggest

import (
	"errors"
	"fmt"
	"strings"
)

// hintedError is an error that ends with a hint: what the user can do about it.
type hintedError struct {
	cause error
	hint  string
}

func (e *hintedError) Error() string { return e.cause.Error() + ": " + e.hint }
func (e *hintedError) Unwrap() error { return e.cause }

// Errorf is [fmt.Errorf] for an error that has a hint. The error's text is "message: hint".
func Errorf(hint, format string, args ...any) error {
	return WithHint(fmt.Errorf(format, args...), hint)
}

// WithHint adds a hint to an error.
func WithHint(cause error, hint string) error { return &hintedError{cause, hint} }

// Split returns an error's message and its hint apart, for a report that prints them on separate lines.
// The hint is empty if the error has none.
func Split(err error) (message, hint string) {
	hinted, ok := errors.AsType[*hintedError](err)
	if !ok {
		return err.Error(), ""
	}
	return strings.Replace(err.Error(), hinted.Error(), hinted.cause.Error(), 1), hinted.hint
}
