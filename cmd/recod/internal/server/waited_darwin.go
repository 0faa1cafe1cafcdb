package server

import (
	"net"
	"time"
)

// sinceLastReceived returns 0, since recod measures a request's wait only on Linux.
func sinceLastReceived(net.Conn) time.Duration { return 0 }
