package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/resource"
)

// settleTime is how far apart two reads of the files must agree before the files are loaded. A half-saved file can be
// valid YAML that lacks its `never`.
const settleTime = 100 * time.Millisecond

// retryInterval is how long after a temporary failure Changed asks for another reload.
const retryInterval = 5 * time.Second

// attempt is one reading of the rule files, and the outcome of loading them.
type attempt struct {
	files   []rules.File
	watched []resource.Stamp // the state of the files that the rules name, such as plugins
	err     error            // why the rule files could not be read
	// retryAt is set if a store did not open or a plugin did not start, since such a failure may be temporary.
	retryAt time.Time

	at      time.Time // when the files were loaded or refused
	failure error     // why the files were refused
}

func (a *attempt) retrySoon() { a.retryAt = time.Now().Add(retryInterval) }

// read reads the rule files, and stamps the watched files that the last attempt named.
func (e *Engine) read() *attempt {
	a := &attempt{}
	a.files, a.err = rules.Read(e.options.Rules...)
	for _, stamp := range e.tried.Load().watched {
		a.watched = append(a.watched, stamp.Again())
	}
	return a
}

func (a *attempt) same(b *attempt) bool {
	return fmt.Sprint(a.err) == fmt.Sprint(b.err) &&
		slices.EqualFunc(a.files, b.files, rules.File.Equal) && slices.EqualFunc(a.watched, b.watched, resource.Stamp.Equal)
}

// Changed reports whether the rule files, or the files that the rules name, differ from those that were last loaded or
// refused. It notices any way of saving a file or switching a symbolic link. It is also true a few seconds after a reload
// that failed because a store did not open or answer, or a plugin's process did not start.
func (e *Engine) Changed() bool {
	tried := e.tried.Load()
	return !e.read().same(tried) || !tried.retryAt.IsZero() && time.Now().After(tried.retryAt)
}

// Reload reads the rule files again and makes them the active rules. No request is dropped. Unchanged stores and plugins
// stay open, with their caches. On an error the running rules stay active.
func (e *Engine) Reload(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current.Load() == nil {
		return errClosed
	}
	settled, err := e.readSettled(ctx)
	if err != nil {
		return err
	}
	// Store the attempt last, so that once Changed returns false, requests are served by these files.
	defer e.tried.Store(settled)
	var g *generation
	err = settled.err
	if err == nil {
		g, err = e.load(ctx, settled)
	}
	settled.at = time.Now()
	settled.failure = err
	if err != nil {
		e.reportFailedReload(err)
		return err
	}
	e.install(g)
	e.metrics.ReloadOK.Set(1)
	e.metrics.Reloads.WithLabelValues("ok").Inc()
	e.options.Logger.Info("rules reloaded", "rules", g.Plan.Digest)
	return nil
}

// readSettled reads the files until two reads that are settleTime apart agree.
func (e *Engine) readSettled(ctx context.Context) (*attempt, error) {
	for before := e.read(); ; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(settleTime):
		}
		after := e.read()
		if after.same(before) {
			return after, nil
		}
		before = after
	}
}

func (e *Engine) reportFailedReload(err error) {
	e.metrics.Reloads.WithLabelValues("failed").Inc()
	e.metrics.ReloadOK.Set(0)
	log := e.options.Logger
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		for _, p := range problems {
			log.Error(p.Message, "at", fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column), "hint", p.Hint)
		}
		err = errors.New("the rules or their plugins have errors")
	}
	log.Error("reload failed; the running rules stay active", "error", err, "rules", e.current.Load().Plan.Digest)
}
