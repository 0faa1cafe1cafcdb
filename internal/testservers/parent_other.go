//go:build !linux

package testservers

import "syscall"

// endWithParent does nothing on macOS, which cannot signal a process when its parent dies.
func endWithParent() *syscall.SysProcAttr { return nil }
