package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules"
)

// A half-saved file can be valid YAML that lacks its `never`, so files are loaded only once two
// reads this far apart agree.
const settleTime = 100 * time.Millisecond

const retryInterval = 5 * time.Second

// attempt is one reading of the rule files.
type attempt struct {
	files   []rules.File
	plugins []host.Stamp
	err     error
	// retryAt is set where a store could not be opened or a plugin not started, which may pass.
	retryAt time.Time

	// These are set once it has been tried.
	at      time.Time
	failure error
}

func (a *attempt) retrySoon() { a.retryAt = time.Now().Add(retryInterval) }

// read reads the rule files, and looks at the plugins' files that the last attempt named.
func (e *Engine) read() *attempt {
	a := &attempt{}
	a.files, a.err = rules.Read(e.options.Rules...)
	for _, stamp := range e.tried.Load().plugins {
		a.plugins = append(a.plugins, stamp.Again())
	}
	return a
}

func (a *attempt) same(b *attempt) bool {
	return fmt.Sprint(a.err) == fmt.Sprint(b.err) &&
		slices.EqualFunc(a.files, b.files, rules.File.Equal) && slices.EqualFunc(a.plugins, b.plugins, host.Stamp.Equal)
}

// Changed reports whether the rule or plugin files differ from those that were last loaded or refused.
// It sees any way of saving a file or switching a link to one. It is also true a few seconds after a
// reload that failed because a store did not open or answer, or a plugin's process did not start.
func (e *Engine) Changed() bool {
	tried := e.tried.Load()
	return !e.read().same(tried) || !tried.retryAt.IsZero() && time.Now().After(tried.retryAt)
}

// Reload reads the rule files again and puts them in force. No request is dropped, and stores and
// plugins that are unchanged stay as they are, with their caches. On an error the running rules stay in force.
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
	// Only afterwards, so that whoever finds nothing Changed is served by these files.
	defer e.tried.Store(settled)
	var g *generation
	err = settled.err
	if err == nil {
		g, err = e.build(settled)
	}
	settled.at = time.Now()
	settled.failure = err
	if err != nil {
		e.refuse(err)
		return err
	}
	e.install(g)
	e.metrics.Reloads.WithLabelValues("ok").Inc()
	e.options.Logger.Info("rules reloaded", "rules", g.Plan.Digest)
	return nil
}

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

func (e *Engine) refuse(err error) {
	e.metrics.Reloads.WithLabelValues("failed").Inc()
	e.metrics.ReloadOK.Set(0)
	log := e.options.Logger
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		for _, p := range problems {
			log.Error(p.Message, "at", fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column), "hint", p.Hint)
		}
		err = errors.New("the rules or their plugins have mistakes")
	}
	log.Error("reload failed; the running rules stay in force", "error", err, "rules", e.current.Load().Plan.Digest)
}
