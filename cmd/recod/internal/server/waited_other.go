//go:build !linux

package server

import (
	"net"
	"time"
)

// sinceLastReceived is known only on Linux.
func sinceLastReceived(net.Conn) time.Duration { return 0 }
