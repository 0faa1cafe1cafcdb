package tier

import "errors"

// ErrDamaged matches the error of a read that found a value which is not of its source's type and format.
var ErrDamaged = errors.New("the stored value cannot be decoded")

// damagedError has the message of its cause, and matches both that and ErrDamaged.
type damagedError struct{ error }

func (e damagedError) Unwrap() []error { return []error{e.error, ErrDamaged} }
