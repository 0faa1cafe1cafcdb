package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/resource"
)

// Pool keeps plugins running for as long as any version of the rules uses them.
type Pool struct {
	// CacheDir is where compiled code is kept; empty for nowhere.
	CacheDir string
	Metrics  *metrics.Set
	Logger   *slog.Logger

	running resource.Pool
}

// Lease holds the plugins of one version of the rules. Closing it ends those that no other lease holds.
// It is not safe for concurrent use.
type Lease struct {
	*resource.Lease
	pool *Pool

	// Starting can end to give up on the plugins that Open is starting. By default it never ends.
	Starting context.Context
	// Retry is set if a plugin did not start, but may start later with no change to its files.
	Retry bool
}

// Lease returns a lease that holds no plugin yet.
func (p *Pool) Lease() *Lease {
	return &Lease{Lease: p.running.Lease(), pool: p, Starting: context.Background()}
}

// Open returns a running plugin. Its error is worded to follow "the plugin NAME cannot be used: ".
func (l *Lease) Open(d *Declaration) (*Plugin, error) {
	p := &Plugin{Name: d.Name, Timeout: d.timeout, lease: l}
	for _, path := range d.Files() {
		digest, err := l.Watch(path, d.MaxFileBytes())
		if errors.Is(err, fs.ErrNotExist) {
			return nil, suggest.WithHint(err, "run make in the plugin's project, or whatever else writes this file; a path in a rule file is relative to that file")
		}
		if err != nil {
			return nil, err
		}
		p.Digests = append(p.Digests, digest)
	}
	code, err := d.checkCode(p.Digests)
	if err != nil {
		return nil, err
	}
	p.identity = fmt.Sprintln(d.Name, d.Identity(), p.Digests, d.pin)
	held, err := l.Hold(p.identity, func() (io.Closer, error) {
		return start(l.Starting, l.pool, d, code)
	})
	if err != nil {
		l.Retry = l.Retry || errors.Is(err, ErrNotStarted)
		return nil, err
	}
	p.running = held.(*running)
	return p, nil
}

// Borrow returns a plugin that another lease holds for longer, with the breakers and metrics of this one.
func (l *Lease) Borrow(p *Plugin) *Plugin {
	borrowed := *p
	borrowed.lease = l
	return &borrowed
}
