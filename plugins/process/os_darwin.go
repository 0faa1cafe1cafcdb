package process

import "syscall"

// attributes gives the plugin a process group of its own, so that its children can be killed with it.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
