package testservers

import "syscall"

// endWithParent keeps a test that panics or is killed from leaving its servers behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
