package value

// An arena charges its Allowance for each chunk. Hundreds of places allocate from an arena, and all that any of them
// could do about a refused charge is return. So a refusal panics, and the request's entry point calls Recover to turn
// the panic into an error.

// refusal is the value that an arena panics with when its Allowance refuses a charge.
type refusal struct{ err error }

// Charge counts bytes against the request's Allowance. Call it for memory that the request holds outside the arena.
// Charge panics if the Allowance refuses this charge, or has refused an earlier charge.
func (a *Arena) Charge(bytes int) {
	if a.refused == nil {
		a.refused = a.Allowance.Take(bytes)
	}
	switch {
	case a.refused == nil:
	case a.uninterrupted:
		a.Allowance.Force(bytes)
	default:
		panic(refusal{a.refused})
	}
}

// Uninterrupted runs work that a panic must not cut short, such as work that holds a lock. If the request runs out of
// memory meanwhile, the work overdraws the Allowance, and the panic comes after the work has returned.
func (a *Arena) Uninterrupted(work func()) {
	if a.Allowance == nil || a.uninterrupted {
		work()
		return
	}
	a.uninterrupted = true
	work()
	a.uninterrupted = false
	if a.refused != nil {
		panic(refusal{a.refused})
	}
}

// Recover stops the panic of an arena that is out of memory, and sets *err to the cause. Other panics continue. Recover
// must be deferred directly.
func (a *Arena) Recover(err *error) {
	if a.refused == nil {
		return
	}
	if cause := recover(); cause != nil {
		if _, ok := cause.(refusal); !ok {
			panic(cause)
		}
	}
	*err = a.refused
}
