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

	"github.com/recod/recod/sources/internal/retry"
)

// client sends each call to the region server that hosts the call's row.
//
// The client uses gohbase's connections and messages, but not gohbase's own client. gohbase's client ends the process
// on unexpected data in ZooKeeper or hbase:meta. It also gives up on a ZooKeeper ensemble if one host name does not
// resolve.
type client struct {
	config
	lifetime context.Context // ends when the client is closed
	end      context.CancelFunc

	meta        atomic.Pointer[location] // the location of hbase:meta
	metaLookups singleflight.Group       // merges concurrent lookups of meta in ZooKeeper
	regions     regions
	lookupLock  chan struct{} // held while hbase:meta is read

	dials       singleflight.Group // merges concurrent dials of one server
	mu          sync.Mutex
	connections map[string]*connection // by server
}

func newClient(c config) *client {
	lifetime, end := context.WithCancel(context.Background())
	return &client{config: c, lifetime: lifetime, end: end, lookupLock: make(chan struct{}, 1), connections: map[string]*connection{}}
}

// callFactory builds an HBase call. Each attempt needs a new call, since gohbase may still be reading the previous
// call.
type callFactory func() (hrpc.Call, error)

// outage is a failure to get any answer from HBase, which counts towards the circuit breaker. An exception about one
// call, such as a misspelt column family, is not an outage.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

func isOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// transient is a failure that is worth retrying, such as a call to a region that is moving.
type transient struct{ error }

var errClosed = outage{errors.New("the store is closed")}

// send makes a call for a row, and retries transient failures until ctx ends. It returns the answer and the row's
// location.
func (c *client) send(ctx context.Context, row string, newCall callFactory) (proto.Message, *location, error) {
	var failure error
	for range retry.Attempts(ctx, 20*time.Millisecond, 300*time.Millisecond) {
		if c.lifetime.Err() != nil {
			return nil, nil, errClosed
		}
		var answer proto.Message
		loc, err := c.locate(ctx, row)
		if err == nil {
			answer, err = c.sendTo(ctx, loc, newCall)
		}
		if _, again := errors.AsType[transient](err); !again {
			return answer, loc, err
		}
		failure = err
	}
	return nil, nil, outage{failure}
}

// sendTo makes one attempt at a call. A transient failure or an outage marks the location as stale.
func (c *client) sendTo(ctx context.Context, loc *location, newCall callFactory) (proto.Message, error) {
	call, err := newCall()
	if err != nil {
		return nil, err
	}
	call.SetRegion(loc.region)
	conn, err := c.connect(ctx, loc.server)
	if err != nil {
		loc.markStale()
		return nil, err
	}
	answer, err := conn.exchange(ctx, call)
	switch err.(type) { //nolint:errorlint // gohbase does not wrap these errors
	case nil:
		return answer, nil
	case region.ServerError:
		conn.disconnect()
		loc.markStale()
		return nil, transient{trimException(err)}
	case region.NotServingRegionError, region.RetryableError:
		loc.markStale()
		return nil, transient{trimException(err)}
	case outage:
		loc.markStale()
		return nil, err
	}
	return nil, trimException(err)
}

// singleFlight runs find once for all concurrent callers with the same key. Each caller stops waiting when its own ctx
// ends.
func singleFlight[T any](ctx context.Context, group *singleflight.Group, key string, find func() (T, error)) (found T, err error) {
	select {
	case result := <-group.DoChan(key, func() (any, error) { return find() }):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return found, outage{ctx.Err()}
	}
}

// close ends the calls in flight, even a write that is blocked on its connection.
func (c *client) close() {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.connections {
		conn.disconnect()
	}
}
