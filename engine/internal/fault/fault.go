// Package fault gives an error a class, such as "invalid", without changing its message.
package fault

// New returns an error with the message of cause, which errors.Is matches to both class and cause.
func New(class, cause error) error { return Error{class, cause} }

// Error is the type of the errors that New returns.
type Error struct{ class, cause error }

func (e Error) Error() string { return e.cause.Error() }

func (e Error) Unwrap() []error { return []error{e.class, e.cause} }
