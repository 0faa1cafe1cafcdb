package host

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/rules/resource"
)

// Plugin is a running plugin, as one version of the rules declares it.
type Plugin struct {
	Name    string
	Timeout time.Duration     // 0 if the rules give the plugin none
	Digests []resource.Digest // of its files
	*running

	lease    *Lease
	identity string
}

// running is the part of a plugin that outlives a reload.
type running struct {
	*abi.Description
	KindName     string // as in Kind.Name
	runtime      Runtime
	releaseLabel func()
}

func start(ctx context.Context, p *Pool, d *Declaration, code resource.Digest) (_ *running, err error) {
	releaseLabel := p.Metrics.Keep(metrics.Label{Name: "plugin", Value: d.Name})
	defer func() {
		if err != nil {
			releaseLabel()
		}
	}()
	runtime, err := d.Start(Setting{
		Starting: ctx, Code: code, Pinned: d.pin != nil, CacheDir: p.CacheDir,
		Log: newLog(p.Logger.With("plugin", d.Name)), Restarted: p.Metrics.PluginRestarts.WithLabelValues(d.Name).Inc,
	})
	if err != nil {
		return nil, err
	}
	description, err := abi.ParseDescription(runtime.Description())
	if err != nil {
		return nil, errors.Join(err, runtime.Close())
	}
	return &running{Description: description, KindName: d.kindName, runtime: runtime, releaseLabel: releaseLabel}, nil
}

// Close ends the plugin. The pool calls it once no version of the rules uses the plugin.
func (r *running) Close() error {
	defer r.releaseLabel()
	return r.runtime.Close()
}

// In returns the guard through which a scene calls the plugin. Like the plugin, the guard lasts for as long as some
// version of the rules uses it.
func (p *Plugin) In(scene string) *Guard {
	held, _ := p.lease.Hold(p.identity+" in "+scene, func() (io.Closer, error) { return newGuard(p, scene), nil })
	return held.(*Guard)
}
