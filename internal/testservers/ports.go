package testservers

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// A killed server must find its port still free when it restarts. So the ports lie below the range that the system uses for
// outgoing connections, and each test process claims a block of ports for itself.
const (
	firstPort     = 12_000
	blocks        = 40
	portsPerBlock = 500
)

// blockClaim returns a listener on the first port of this process's block. The listener is never closed, which keeps other
// processes from claiming the same block.
var blockClaim = sync.OnceValue(func() net.Listener {
	for {
		port := strconv.Itoa(firstPort + portsPerBlock*rand.IntN(blocks))
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port)); err == nil {
			return listener
		}
	}
})

var portsGiven atomic.Int64

// freePort returns the next unused port in this process's block.
func freePort() string {
	blockStart := blockClaim().Addr().(*net.TCPAddr).Port
	for {
		offset := 1 + int(portsGiven.Add(1))%(portsPerBlock-1)
		port := strconv.Itoa(blockStart + offset)
		if isFree(port) {
			return port
		}
	}
}

// starting keeps isFree from running while a server's process is forked. The child would inherit the trial listener, and
// hold its port for a moment.
var starting sync.Mutex

func isFree(port string) bool {
	starting.Lock()
	defer starting.Unlock()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
