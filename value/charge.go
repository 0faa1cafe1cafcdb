package value

// An arena pays its Allowance for each chunk. Hundreds of places allocate from an arena, and none could do anything
// about a refusal but return. So a refusal panics, and the start of the request turns it into an error with Recover.

// refusal is the panic of an arena whose allowance cannot pay.
type refusal struct{ err error }

// Charge pays for memory that the request holds outside the arena. It panics if the allowance cannot pay, or could not earlier.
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

// Uninterrupted runs work that a panic must not cut short, as when it holds a lock. A refusal follows the work.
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

// Recover stops the panic of a refusal, and sets err to its cause. It must be deferred. Other panics go on.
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
