package hbase

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/region"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"
)

// client sends each call to the server of its row.
//
// It uses gohbase's connections and messages, but not gohbase's own client. That one ends the process over
// what it finds in ZooKeeper or hbase:meta, and gives up on a ZooKeeper if one of its names does not resolve.
type client struct {
	config
	lifetime context.Context
	end      context.CancelFunc

	meta    atomic.Pointer[location]
	finding singleflight.Group // of meta
	regions regions
	lookup  chan struct{} // held while hbase:meta is read

	dialling    singleflight.Group // by server
	mu          sync.Mutex
	connections map[string]*connection // by server
}

func newClient(c config) *client {
	lifetime, end := context.WithCancel(context.Background())
	return &client{config: c, lifetime: lifetime, end: end, lookup: make(chan struct{}, 1), connections: map[string]*connection{}}
}

// request makes a call. Each attempt needs its own, since gohbase may still be reading the last.
type request func() (hrpc.Call, error)

// outage is a failure of HBase as a whole, unlike an exception such as that for one tier's misspelt column family.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

func isOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// transient is a failure that another attempt may not meet, as while a region moves.
type transient struct{ error }

var errClosed = outage{errors.New("the store is closed")}

// send makes a call for a row, and repeats it until a server answers or ctx ends. It also returns the row's region.
func (c *client) send(ctx context.Context, row string, newCall request) (proto.Message, *location, error) {
	const firstPause, longestPause = 10 * time.Millisecond, 250 * time.Millisecond
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		var answer proto.Message
		at, err := c.locate(ctx, row)
		if err == nil {
			answer, err = c.sendTo(ctx, at, newCall)
		}
		if _, again := errors.AsType[transient](err); !again {
			return answer, at, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, nil, outage{err}
		case <-c.lifetime.Done():
			return nil, nil, errClosed
		}
	}
}

// sendTo makes one attempt at a call. A failure other than an exception puts the location in doubt.
func (c *client) sendTo(ctx context.Context, at *location, newCall request) (proto.Message, error) {
	call, err := newCall()
	if err != nil {
		return nil, err
	}
	call.SetRegion(at.region)
	conn, err := c.connect(ctx, at.server)
	if err != nil {
		at.doubt()
		return nil, err
	}
	answer, err := conn.exchange(ctx, call)
	switch err.(type) { //nolint:errorlint // gohbase does not wrap them
	case nil:
		return answer, nil
	case region.ServerError:
		conn.hangUp()
		at.doubt()
		return nil, transient{explain(err)}
	case region.NotServingRegionError, region.RetryableError:
		at.doubt()
		return nil, transient{explain(err)}
	case outage:
		at.doubt()
		return nil, err
	}
	return nil, explain(err)
}

// shared runs find once for all the callers that ask meanwhile. Each of them leaves when its own ctx ends.
func shared[T any](ctx context.Context, group *singleflight.Group, key string, find func() (T, error)) (found T, err error) {
	select {
	case result := <-group.DoChan(key, func() (any, error) { return find() }):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return found, outage{ctx.Err()}
	}
}

// close ends the calls under way, even a write that is stuck on its connection.
func (c *client) close() {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.connections {
		conn.hangUp()
	}
}
