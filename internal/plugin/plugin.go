package plugin

import (
	"errors"
	"sync"
	"time"

	"github.com/recod/recod/internal/abi"
)

// Plugin is a running plugin, as one version of the rules declares it. It is safe for concurrent use.
type Plugin struct {
	Name    string
	Timeout time.Duration // 0 for none of its own
	Digests []Digest      // of its files
	*running
}

// running is the part of a plugin that outlives a reload.
type running struct {
	*abi.Description
	name    string
	pool    *Pool
	runtime Runtime

	mu     sync.Mutex
	guards map[string]*Guard // by scene
}

func start(p *Pool, d *Declaration, code Digest) (*running, error) {
	runtime, err := d.Start(Setting{
		Code: code, Pinned: d.pin != nil, CacheDir: p.CacheDir,
		Log: NewLog(p.Logger.With("plugin", d.Name)), Restarted: p.Metrics.PluginRestarts.WithLabelValues(d.Name).Inc,
	})
	if err != nil {
		return nil, err
	}
	description, err := abi.ParseDescription(runtime.Description())
	if err != nil {
		return nil, errors.Join(err, runtime.Close())
	}
	return &running{Description: description, name: d.Name, pool: p, runtime: runtime, guards: map[string]*Guard{}}, nil
}

// In returns what a scene calls the plugin through.
func (r *running) In(scene string) *Guard {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.guards[scene] == nil {
		r.guards[scene] = newGuard(r, scene)
	}
	return r.guards[scene]
}

// Close implements io.Closer, for the pool.
func (r *running) Close() error {
	for _, g := range r.guards {
		g.close()
	}
	return r.runtime.Close()
}
