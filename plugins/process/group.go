package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
)

// group shares a plugin's calls among its processes. It implements host.Runtime.
type group struct {
	members []*supervisor
	turn    atomic.Uint64
}

// startGroup starts all of a plugin's processes at once. If any fails to start, it stops the others.
func startGroup(c *config, setting host.Setting) (host.Runtime, error) {
	members := make([]*supervisor, c.processes)
	errs := make([]error, c.processes)
	var starting sync.WaitGroup
	for i := range members {
		starting.Go(func() { members[i], errs[i] = supervise(c, setting) })
	}
	starting.Wait()
	g := &group{members: slices.DeleteFunc(members, func(s *supervisor) bool { return s == nil })}
	err := cmp.Or(errs...)
	if err == nil && slices.ContainsFunc(g.members, g.differs) {
		err = errors.New("its processes gave different descriptions")
	}
	if err != nil {
		g.stop()
		return nil, err
	}
	return g, nil
}

func (g *group) differs(s *supervisor) bool { return !bytes.Equal(s.description, g.Description()) }

func (g *group) Description() []byte { return g.members[0].description }

func (g *group) Call(ctx context.Context, deadline time.Time, x abi.Exchange) error {
	return g.leastBusy().call(ctx, deadline, x)
}

// leastBusy returns the member with the fewest calls under way, among those that have a process. Members that tie take
// turns, so that all of them stay warm.
func (g *group) leastBusy() *supervisor {
	first := int(g.turn.Add(1) % uint64(len(g.members)))
	best := g.members[first]
	fewest := int64(math.MaxInt64)
	for i := range g.members {
		s := g.members[(first+i)%len(g.members)]
		calls := s.calls.Load()
		if calls < fewest && s.current.Load() != nil {
			best = s
			fewest = calls
		}
	}
	return best
}

func (g *group) Close() error {
	g.stop()
	return nil
}

func (g *group) stop() {
	var stopping sync.WaitGroup
	for _, s := range g.members {
		stopping.Go(s.stop)
	}
	stopping.Wait()
}
