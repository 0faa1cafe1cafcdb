package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
)

const (
	probeInterval = time.Second
	probeTimeout  = 3 * time.Second

	// The delay before a restart doubles each time. It is reset once a process has answered a call or lasted for
	// longestBackoff. So a batch that crashes a healthy process costs the other users only shortestBackoff.
	shortestBackoff = 100 * time.Millisecond
	longestBackoff  = 10 * time.Second
)

// supervisor keeps one process of a plugin running.
type supervisor struct {
	config      *config
	setting     host.Setting
	description []byte
	backoff     backoff.ExponentialBackOff // the delays before restarts

	current atomic.Pointer[connection] // nil during a restart
	calls   atomic.Int64               // under way
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func supervise(c *config, setting host.Setting) (*supervisor, error) {
	first, err := connect(setting.Starting, c, setting.Log)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &supervisor{
		config:      c,
		setting:     setting,
		description: first.description,
		backoff:     backoff.ExponentialBackOff{InitialInterval: shortestBackoff, Multiplier: 2, MaxInterval: longestBackoff},
		cancel:      cancel,
	}
	s.current.Store(first)
	s.running.Go(func() { s.keepRunning(ctx, first) })
	return s, nil
}

func (s *supervisor) call(ctx context.Context, deadline time.Time, x abi.Exchange) error {
	p := s.current.Load()
	if p == nil {
		return host.ErrRestarting
	}
	s.calls.Add(1)
	defer s.calls.Add(-1)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return p.run(ctx, x)
}

func (s *supervisor) stop() {
	s.cancel()
	s.running.Wait()
}

func (s *supervisor) keepRunning(ctx context.Context, p *connection) {
	for p != nil {
		started := time.Now()
		err := watch(ctx, p)
		s.current.Store(nil)
		p.stop()
		if p.answered.Load() || time.Since(started) > longestBackoff {
			s.backoff.Reset()
		}
		p = s.replace(ctx, err)
	}
}

// replace starts another process after the last was lost, and retries until that succeeds. It returns nil once ctx ends.
func (s *supervisor) replace(ctx context.Context, lost error) *connection {
	for ctx.Err() == nil {
		delay := s.backoff.NextBackOff()
		s.setting.Log.Warn("a plugin's process is down", "error", lost, "restart_in", delay)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
		p, err := s.restart(ctx)
		if err == nil {
			s.setting.Restarted()
			s.current.Store(p)
			return p
		}
		lost = err
	}
	return nil
}

// watch waits until a process exits or fails a probe, or until ctx ends, and returns the reason.
func watch(ctx context.Context, p *connection) error {
	for ticks := time.Tick(probeInterval); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
			return p.exit
		case <-ticks:
		}
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		_, err := p.describe(probe)
		cancel()
		if err != nil && ctx.Err() == nil {
			// A process that is exiting fails the probe too, and then its last words are the cause.
			p.kill()
			<-p.exited
			return fmt.Errorf("it failed a health check (%w), and %w", err, p.exit)
		}
	}
}

// restart runs the program again. It fails if the program no longer matches what the rules were checked against.
func (s *supervisor) restart(ctx context.Context) (*connection, error) {
	if s.setting.Pinned {
		code, err := s.config.digestOf(s.config.code)
		if err != nil {
			return nil, err
		}
		if code != s.setting.Code {
			return nil, errors.New("its code no longer has the SHA-256 that the rules pin")
		}
	}
	p, err := connect(ctx, s.config, s.setting.Log)
	if err == nil && !bytes.Equal(p.description, s.description) {
		p.stop()
		return nil, errors.New("its description has changed since the rules were checked")
	}
	return p, err
}
