package http1

import (
	"bufio"
	"context"
	"errors"
	"sync"
	"time"
)

// watchAfter is how long a request that never waits may run before its client is watched.
const watchAfter = time.Millisecond

// requestContext ends when its handler returns, or when the client has gone.
//
// Only a read of the connection shows that a client has gone, and that read needs a goroutine. A request that is answered
// from memory ends too soon to gain from one. So the watch starts only when a request waits, which it shows by calling Done,
// or when it calls Err after running for watchAfter.
type requestContext struct {
	context.Context // has the connection's values, and never ends
	conn            *conn
	began           time.Time

	mu          sync.Mutex
	bodyRemains bool // the handler may still read the connection, so the watch must not
	ended       bool
	cancelable  context.Context // nil until the watch is wanted
	cancel      context.CancelFunc
	watchEnded  chan struct{} // nil until the watch has started
}

// Done implements context.Context.
func (c *requestContext) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wantWatch()
	return c.cancelable.Done()
}

// Err implements context.Context.
func (c *requestContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancelable == nil && !c.ended && time.Since(c.began) < watchAfter {
		return nil
	}
	c.wantWatch()
	return c.cancelable.Err()
}

// Value implements context.Context. Package context finds cancelable through it, and so needs no goroutine for a derived context.
func (c *requestContext) Value(key any) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancelable != nil {
		return c.cancelable.Value(key)
	}
	return c.Context.Value(key)
}

// wantWatch makes the context cancelable, and starts the watch if the connection is free for it. c.mu must be held.
func (c *requestContext) wantWatch() {
	if c.cancelable != nil {
		return
	}
	c.cancelable, c.cancel = context.WithCancel(c.Context)
	if c.ended {
		c.cancel()
	} else if !c.bodyRemains {
		c.watch()
	}
}

// bodyEnded starts the watch, if it was wanted while the handler was reading the body.
func (c *requestContext) bodyEnded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bodyRemains = false
	if c.cancelable != nil && !c.ended {
		c.watch()
	}
}

// watch cancels the context if the connection ends. Whatever arrives instead stays in the buffer, for the next request.
func (c *requestContext) watch() {
	c.conn.source.deadline = time.Time{}
	_ = c.conn.socket.SetReadDeadline(time.Time{})
	c.watchEnded = make(chan struct{})
	go func() {
		defer close(c.watchEnded)
		_, err := c.conn.in.Peek(c.conn.in.Buffered() + 1)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			c.cancel()
		}
	}()
}

// end cancels the context, and returns once the watch has stopped reading the connection.
func (c *requestContext) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	if c.cancelable != nil {
		c.cancel()
	}
	if c.watchEnded != nil {
		longAgo := time.Unix(1, 0)
		_ = c.conn.socket.SetReadDeadline(longAgo)
		<-c.watchEnded
	}
}
