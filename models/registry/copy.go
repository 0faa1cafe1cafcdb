package registry

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/recod/recod/internal/poller"
	"github.com/recod/recod/models"
	"github.com/recod/recod/sources/store"
)

// retryInterval is how often a node tries to read a model that it does not have.
const retryInterval = 5 * time.Second

// pollTimeout is long enough to read the largest model.
const pollTimeout = time.Minute

var errNotReadYet = errors.New("the model has not been read from storage yet")

// Copy is a node's copy of a built model. It is read in the background, so no request waits for storage.
type Copy struct {
	*poller.Poller
	shelf   Shelf
	env     store.Environment
	current atomic.Pointer[outcome]
}

// outcome is the model to serve, if there is one, and the error of the last read.
type outcome struct {
	stored *Stored
	err    error
}

// Watch returns a Copy of the shelf's model, which keeps trying to read the model until it is closed.
func (s Shelf) Watch(env store.Environment) *Copy {
	c := &Copy{shelf: s, env: env}
	c.current.Store(&outcome{err: errNotReadYet})
	c.Poller = poller.Start(retryInterval, c.poll)
	return c
}

func (c *Copy) poll(ctx context.Context) {
	if c.current.Load().stored == nil { // A shelf never changes once it is served.
		c.read(ctx)
	}
	built := 0.0
	if stored := c.current.Load().stored; stored != nil {
		built = float64(stored.Built.Unix())
	}
	c.env.Metrics.ModelBuilt.WithLabelValues(c.shelf.Declared.Name).Set(built)
}

func (c *Copy) read(ctx context.Context) {
	reading, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	stored, err := c.shelf.Read(reading)
	if ctx.Err() != nil {
		return
	}
	before := c.current.Swap(&outcome{stored, err})
	name := c.shelf.Declared.Name
	switch {
	case c.Unread() != nil && fmt.Sprint(err) != fmt.Sprint(before.err):
		c.env.Logger.Warn("the stored model cannot be read", "model", name, "error", err)
	case err == nil && c.env.Serving:
		c.env.Logger.Info("model loaded", "model", name, "built", stored.Built)
	}
}

// Unread returns why a model that may be on the shelf has not been read. It is nil if the shelf has no model that suits the rules.
func (c *Copy) Unread() error {
	err := c.current.Load().err
	if errors.Is(err, ErrNotBuilt) || errors.Is(err, errChanged) {
		return nil
	}
	return err
}

// Model returns the model, or why there is none.
func (c *Copy) Model() (*models.Model, error) {
	current := c.current.Load()
	if current.stored == nil {
		return nil, current.err
	}
	return current.stored.Model, nil
}
