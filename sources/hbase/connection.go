package hbase

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/region"
	"google.golang.org/protobuf/proto"
)

const (
	callsPerRPC = 100
	user        = "root"
)

// connection is the client's only connection to a region server. Calls that are queued at the same time share an RPC.
type connection struct {
	server  hrpc.RegionClient
	answers atomic.Int64 // counts the answers received, to tell a slow call from a dead connection
	closed  atomic.Bool
}

// connect returns the connection to a server, and dials the server if no connection is open.
func (c *client) connect(ctx context.Context, server string) (*connection, error) {
	if conn := c.connected(server); conn != nil {
		return conn, nil
	}
	return singleFlight(ctx, &c.dials, server, func() (*connection, error) { return c.dial(server) })
}

// connected returns the open connection to a server, or nil.
func (c *client) connected(server string) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if conn := c.connections[server]; conn != nil && !conn.closed.Load() {
		return conn
	}
	delete(c.connections, server)
	return nil
}

func (c *client) dial(server string) (*connection, error) {
	if conn := c.connected(server); conn != nil { // another dial has just ended
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(c.lifetime, c.Timeout)
	defer cancel()
	const flushInterval = 0 // a call does not wait for others to share its RPC
	readTimeout := max(region.DefaultReadTimeout, c.pageTimeout())
	conn := &connection{server: region.NewClient(server, region.RegionClient, callsPerRPC, flushInterval, user, readTimeout, nil)}
	if conn.server.Dial(ctx) != nil { // gohbase's error never includes the cause
		return nil, transient{fmt.Errorf("cannot connect to the region server %s", server)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		conn.disconnect()
		return nil, errClosed
	}
	c.connections[server] = conn
	return conn, nil
}

// exchange sends a call and waits for the answer. If the server answers no call at all before ctx ends, exchange
// disconnects. The connection may be dead, and gohbase writes to it with no deadline.
func (c *connection) exchange(ctx context.Context, call hrpc.Call) (proto.Message, error) {
	if err := ctx.Err(); err != nil {
		return nil, outage{err}
	}
	before := c.answers.Load()
	stopWatching := context.AfterFunc(ctx, func() {
		if c.answers.Load() == before {
			c.disconnect()
		}
	})
	c.server.QueueRPC(call)
	select {
	case result := <-call.ResultChan():
		stopWatching()
		c.answers.Add(1)
		return result.Msg, result.Error
	case <-ctx.Done():
		return nil, outage{ctx.Err()}
	}
}

func (c *connection) disconnect() {
	c.closed.Store(true)
	c.server.Close()
}

// trimException shortens a Java exception to its message, without the stack trace.
func trimException(err error) error {
	const java = "org.apache.hadoop.hbase."
	message, _, _ := strings.Cut(err.Error(), "\n\tat ")
	if at := strings.LastIndex(message, java); at >= 0 {
		message = message[at+len(java):]
	}
	message, _, _ = strings.Cut(message, " in region ") // the rest describes the whole table
	return fmt.Errorf("%.200s", strings.Join(strings.Fields(message), " "))
}
