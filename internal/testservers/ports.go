package testservers

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// A killed server must find its port free when it restarts. So ports are below those that the system
// gives to outgoing connections, and each process has a block of them to itself.
const firstPort, blocks, portsPerBlock = 12_000, 40, 500

// block holds the first port of this process's block, for as long as the process lives.
var block = sync.OnceValue(func() net.Listener {
	for {
		port := strconv.Itoa(firstPort + portsPerBlock*rand.IntN(blocks))
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port)); err == nil {
			return listener
		}
	}
})

var portsGiven atomic.Int64

func freePort() string {
	for {
		if port := strconv.Itoa(block().Addr().(*net.TCPAddr).Port + 1 + int(portsGiven.Add(1))%(portsPerBlock-1)); isFree(port) {
			return port
		}
	}
}

// starting keeps a port from being tried while a server starts: the child would hold it for a moment.
var starting sync.Mutex

func isFree(port string) bool {
	starting.Lock()
	defer starting.Unlock()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port string) string { return net.JoinHostPort("127.0.0.1", port) }
