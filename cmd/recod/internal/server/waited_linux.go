package server

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// sinceLastReceived returns how long ago the kernel last got data for a connection, to within a few milliseconds.
func sinceLastReceived(conn net.Conn) (since time.Duration) {
	if raw, err := conn.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if the connection is closed
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				since = time.Duration(info.Last_data_recv) * time.Millisecond
			}
		})
	}
	return since
}
