package hbase

import (
	"context"
	"time"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
)

// client is a gohbase client that can be closed while HBase is down.
type client struct {
	gohbase.Client
	meta hrpc.RegionInfo
}

func (c config) connect() *client {
	// By default a get would wait 20 ms for others to share its RPC. Those already waiting still do.
	inner := gohbase.NewClient(c.quorum, gohbase.ZookeeperRoot(c.root), gohbase.FlushInterval(0))
	// gohbase goes on looking for the meta region after Close, unless the region is marked dead.
	// A call to it is the only way to get hold of it; this one is over before it is sent.
	over, cancel := context.WithCancel(context.Background())
	cancel()
	get, _ := hrpc.NewGetStr(over, "hbase:meta", "")
	_, _ = inner.Get(get)
	return &client{inner, get.Region()}
}

func (c *client) Close() {
	c.Client.Close()
	c.meta.MarkDead()
}

// suspect checks the client in the background, after a call for this row has failed.
//
// gohbase retries at ever longer intervals, and can stay stuck on a connection that is dead. So if a
// new client reads the row and the present one cannot, the new one takes over.
func (t *table) suspect(row string) {
	if !t.checking.CompareAndSwap(false, true) {
		return
	}
	t.guard.Go(func() {
		defer t.checking.Store(false)
		if !t.pause(time.Second) || t.reads(t.client.Load(), row) {
			return
		}
		spare := t.connect()
		if t.reads(spare, row) {
			spare = t.client.Swap(spare)
			t.pause(t.Timeout) // for the calls that it has under way
		}
		spare.Close()
	})
}

func (t *table) reads(c *client, row string) bool {
	ctx, cancel := context.WithTimeout(t.lifetime, t.Timeout)
	defer cancel()
	_, err := t.locate(ctx, c, row)
	return err == nil
}

// pause reports whether the store is still open afterwards.
func (t *table) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-t.lifetime.Done():
		return false
	}
}
