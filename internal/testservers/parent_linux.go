package testservers

import "syscall"

// endWithParent returns attributes that kill a server when its parent dies, so that a crashed test leaves no server behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
