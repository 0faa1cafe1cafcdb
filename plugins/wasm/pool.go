package wasm

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
)

// refillInterval is the time between two attempts to start a replacement instance.
const refillInterval = time.Second

// pool is a module's instances. It implements host.Runtime.
type pool struct {
	module      *module
	description []byte

	mu    sync.Mutex
	idle  []*instance   // a stack, since the instance that was used last is still in the CPU's cache
	ready chan struct{} // has a token for each idle instance

	closing chan struct{}
	refills sync.WaitGroup
}

// newPool starts all of a module's instances. It closes the module if it cannot.
func newPool(m *module) (host.Runtime, error) {
	p := &pool{module: m, ready: make(chan struct{}, m.config.instances), closing: make(chan struct{})}
	if err := p.fill(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *pool) fill() (err error) {
	for range cap(p.ready) {
		in, err := p.module.instantiate()
		if err != nil {
			return err
		}
		p.put(in)
	}
	p.description, err = p.idle[len(p.idle)-1].describe()
	return err
}

func (p *pool) Description() []byte { return p.description }

// Call runs the guest on the caller's goroutine.
func (p *pool) Call(ctx context.Context, deadline time.Time, x abi.Exchange) error {
	in, err := p.take(ctx, deadline)
	if err != nil {
		return err
	}
	reusable := false
	defer func() {
		if reusable {
			p.put(in)
		} else {
			p.refills.Go(func() { p.replace(in) })
		}
	}()
	err = in.call(ctx, deadline, x)
	_, reported := errors.AsType[*abi.ReportedError](err)
	reusable = err == nil || reported
	return err
}

// take returns an idle instance. It waits for at most half of the time to the deadline. With less time left a healthy
// plugin would time out, and a burst of calls would lose one instance after another.
func (p *pool) take(ctx context.Context, deadline time.Time) (*instance, error) {
	select {
	case <-p.ready: // the usual case needs no timer
	default:
		select {
		case <-p.ready:
		case <-time.After(time.Until(deadline) / 2):
			return nil, host.ErrBusy
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	in := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return in, nil
}

func (p *pool) put(in *instance) {
	p.mu.Lock()
	p.idle = append(p.idle, in)
	p.mu.Unlock()
	p.ready <- struct{}{}
}

// replace closes an instance, and starts another.
func (p *pool) replace(old *instance) {
	p.module.setting.Restarted()
	if err := old.close(); err != nil {
		p.module.setting.Log.Error("an instance of a plugin did not close", "error", err)
	}
	for {
		in, err := p.module.instantiate()
		if err == nil {
			p.put(in)
			return
		}
		p.module.setting.Log.Error("an instance of a plugin did not start", "error", err)
		select {
		case <-p.closing:
			return
		case <-time.After(refillInterval):
		}
	}
}

func (p *pool) Close() (err error) {
	close(p.closing)
	p.refills.Wait()
	for _, in := range p.idle {
		err = errors.Join(err, in.close())
	}
	return errors.Join(err, p.module.close())
}
