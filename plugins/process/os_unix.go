//go:build unix

package process

import (
	"os"
	"syscall"
)

// killGroup fails only if the group has ended already.
func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }
