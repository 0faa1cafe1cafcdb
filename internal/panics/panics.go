// Package panics turns a panic in code that a user has added into an error, so that a bug there cannot end the daemon.
package panics

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

// Catch returns the result of call. If call panics, Catch returns an error that says why, and at which line.
func Catch[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic at %s: %v", origin(), cause)
		}
	}()
	return call()
}

// origin returns the file and line of the panic that Catch is recovering from.
func origin() string {
	const ownFrames = 3 // runtime.Callers, origin and the deferred function
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}
