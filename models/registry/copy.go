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

// Refresh is how often a node looks for a new model.
const Refresh = 5 * time.Second

// pollTimeout is long enough to read the largest model.
const pollTimeout = time.Minute

var errNotReadYet = errors.New("the model has not been read from storage yet")

// Copy is a node's copy of a built model. It stays up to date by polling its shelf, so no request waits for storage.
type Copy struct {
	*poller.Poller
	shelf   Shelf
	env     store.Environment
	current atomic.Pointer[outcome]
}

// outcome is the model to serve, if there is one, and the error of the last poll.
type outcome struct {
	stored *Stored
	err    error
}

// Watch returns a Copy of the shelf's model, which polls until it is closed.
func (s Shelf) Watch(env store.Environment) *Copy {
	c := &Copy{shelf: s, env: env}
	c.current.Store(&outcome{err: errNotReadYet})
	c.Poller = poller.Start(Refresh, c.poll)
	return c
}

func (c *Copy) poll(ctx context.Context) {
	before := c.current.Load()
	reading, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	stored, err := c.shelf.Read(reading, before.stored)
	if ctx.Err() != nil {
		return
	}
	name := c.shelf.Declared.Name
	switch {
	case err != nil && !errors.Is(err, ErrNotBuilt) && !errors.Is(err, errChanged):
		stored = before.stored // A store that is down is no reason to stop ranking.
		if fmt.Sprint(err) != fmt.Sprint(before.err) {
			c.env.Logger.Warn("the stored model cannot be read", "model", name, "error", err)
		}
	case err == nil && c.env.Serving && (before.stored == nil || before.stored.digest != stored.digest):
		c.env.Logger.Info("model loaded", "model", name, "built", stored.Built)
	}
	c.current.Store(&outcome{stored, err})
	built := 0.0
	if stored != nil {
		built = float64(stored.Built.Unix())
	}
	c.env.Metrics.ModelBuilt.WithLabelValues(name).Set(built)
}

// Model returns the model, or why there is none.
func (c *Copy) Model() (*models.Model, error) {
	current := c.current.Load()
	if current.stored == nil {
		return nil, current.err
	}
	return current.stored.Model, nil
}
