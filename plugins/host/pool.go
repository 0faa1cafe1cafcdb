package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/pool"
	"github.com/recod/recod/internal/suggest"
)

// Pool keeps plugins running for as long as any version of the rules uses them.
type Pool struct {
	// CacheDir is where compiled code is kept; empty for nowhere.
	CacheDir string
	Metrics  *metrics.Set
	Logger   *slog.Logger

	running pool.Pool
}

// Lease is the plugins of one version of the rules. It is not safe for concurrent use.
type Lease struct {
	pool *Pool
	held *pool.Lease

	// Stamps are of every file that Open looked for, whether or not its plugin started.
	Stamps []Stamp
	// Retry is set if a plugin did not start, and may yet as it is.
	Retry bool
}

// Lease returns a lease that holds no plugin yet.
func (p *Pool) Lease() *Lease { return &Lease{pool: p, held: p.running.Lease()} }

// Open returns a running plugin. The error completes a sentence about the plugin.
func (l *Lease) Open(d *Declaration) (*Plugin, error) {
	p := &Plugin{Name: d.Name, Timeout: d.timeout, lease: l}
	for _, path := range d.Files() {
		stamp := stampOf(path) // first, so that a change while it is read is seen
		l.Stamps = append(l.Stamps, stamp)
		if most := d.MaxFileBytes(); most > 0 && stamp.info != nil && stamp.info.Size() > most {
			return nil, fmt.Errorf("it is larger than the limit of %d MiB", most>>20)
		}
		digest, err := DigestOf(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, suggest.WithHint(err, "build it first; a path in a rule file is relative to that file")
		} else if err != nil {
			return nil, err
		}
		p.Digests = append(p.Digests, digest)
	}
	code := p.Digests[0]
	if d.pin != nil && *d.pin != code {
		return nil, suggest.WithHint(fmt.Errorf("the SHA-256 of %s is %s, which is not the one that the rules pin", d.Files()[0], code),
			"if that file is the right one, change sha256")
	}
	p.identity = fmt.Sprintln(d.Name, d.Identity(), p.Digests, d.pin)
	held, err := l.held.Hold(p.identity, func() (io.Closer, error) {
		return start(l.pool, d, code)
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

// Close ends the plugins that no other lease holds.
func (l *Lease) Close() error { return l.held.Close() }
