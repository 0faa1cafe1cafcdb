package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

// These znodes are children of the migration's own znode, as is nodesPath.
const (
	lockPath   = "lock"
	copyPath   = "copy"
	verifyPath = "verify"
)

// Operator runs a migration. It is not safe for concurrent use.
type Operator struct {
	*pair
	areas   areas
	unmoved []string
	tempDir string
	// Wait is how long nodes have to acknowledge a phase.
	Wait time.Duration
	// Force lets a command proceed even though a store may have lost keys.
	Force bool
}

// Is reports whether a store is a migration.
func Is(s *store.Declaration) bool { return s.Kind == kindName }

// Operate opens the stores of one of a plan's migrations, and returns an Operator for the migration.
func Operate(p *plan.Plan, s *store.Declaration, env store.Environment) (*Operator, error) {
	opened, err := s.Config.Settings.(config).openPair(env)
	o := &Operator{pair: opened, areas: areasOf(p, s), tempDir: env.DataDir}
	for _, source := range p.Sources {
		if slices.ContainsFunc(source.Storage, func(t *plan.Tier) bool { return t.Store == s.Parts[oldSide] }) {
			o.unmoved = append(o.unmoved, source.Name)
		}
	}
	return o, err
}

// Status is where a migration stands.
type Status struct {
	State
	// Primary is the name of the store that serves reads, and Other is the name of the other store.
	Primary, Other string
	Nodes          []Node
	// Unmoved names the sources whose tiers use the old store directly, so that the migration does not move their
	// data.
	Unmoved []string
	// Copy and Verify are the records of the current step. Each is zero if there is no such record.
	Copy   CopyRecord
	Verify VerifyRecord
}

// Behind returns the nodes that have not acknowledged the step.
func (s Status) Behind() []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool { return n.Step >= s.Step })
}

// withSession calls do with a new ZooKeeper session. The Operator keeps no session, because a copy could outlast it.
func (o *Operator) withSession(ctx context.Context, do func(*zookeeper.Session) error) error {
	s, err := zookeeper.Dial(ctx, o.node.Servers)
	if err != nil {
		return err
	}
	defer s.Close()
	return do(s)
}

// Status returns where the migration stands. It changes nothing.
func (o *Operator) Status(ctx context.Context) (status Status, err error) {
	err = o.withSession(ctx, func(s *zookeeper.Session) error {
		status, _, err = o.status(ctx, s)
		return err
	})
	return status, err
}

// status returns the Status, and reports whether ZooKeeper has the latest step. ZooKeeper lacks the step if a command
// ended just after writing the markers, or if ZooKeeper has lost its data.
func (o *Operator) status(ctx context.Context, s *zookeeper.Session) (status Status, published bool, err error) {
	data, err := s.Get(o.node.Path)
	if err != nil {
		return status, false, err
	}
	inZooKeeper, err := o.decodeState(data)
	if err != nil {
		return status, false, err
	}
	o.adopt(inZooKeeper)
	if inZooKeeper.Step == 0 {
		o.readMarkers(ctx, oldSide, newSide)
	}
	// The error is ignored, because a store that is down must not prevent a rollback.
	_, _ = o.confirmPhase(ctx)
	status.State = *o.state.Load()
	status.Unmoved = o.unmoved
	status.Primary = o.parts[status.Phase.primary()].Name
	status.Other = o.parts[status.Phase.primary().other()].Name
	status.Copy, err = loadRecord[CopyRecord](s, o.node.Child(copyPath), status.Step)
	if err != nil {
		return status, false, err
	}
	status.Verify, err = loadRecord[VerifyRecord](s, o.node.Child(verifyPath), status.Step)
	if err != nil {
		return status, false, err
	}
	status.Nodes, err = o.nodes(s)
	return status, inZooKeeper.Step == status.Step, err
}

func (o *Operator) nodes(s *zookeeper.Session) ([]Node, error) {
	all, err := s.ChildData(o.node.Child(nodesPath))
	nodes := make([]Node, len(all))
	for i, data := range all {
		if decode(data, &nodes[i]) != nil {
			nodes[i] = Node{Name: "(of a newer recod)", Step: -1}
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.PID-b.PID) })
	return nodes, err
}

// awaitNodes publishes the latest step to ZooKeeper if necessary. It returns the status once every live node has
// acknowledged the step, or fails after Wait.
func (o *Operator) awaitNodes(ctx context.Context, s *zookeeper.Session) (Status, error) {
	status, published, err := o.status(ctx, s)
	if err == nil && !published {
		err = s.Put(o.node.Path, encode(status.State))
	}
	for deadline := time.Now().Add(o.Wait); err == nil && len(status.Behind()) > 0; status.Nodes, err = o.nodes(s) {
		if time.Now().After(deadline) {
			var names []string
			for _, n := range status.Behind() {
				names = append(names, fmt.Sprintf("%s (pid %d)", n.Name, n.PID))
			}
			return status, fmt.Errorf("phase %v has not been acknowledged by %s; a node that has died is dropped after about %v",
				status.Phase, strings.Join(names, ", "), zookeeper.SessionTimeout)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return status, err
}

// Advance moves to the next phase once every live node is in the current phase, and waits for the nodes to follow.
func (o *Operator) Advance(ctx context.Context) (Status, error) {
	return o.changePhase(ctx, func(s *zookeeper.Session) (next State, err error) {
		status, err := o.awaitNodes(ctx, s)
		if err != nil {
			return next, err
		}
		next = status.stepTo(status.Phase + 1)
		switch status.Phase {
		case OldOnly:
			err = o.withStoreName(newSide, o.stores[newSide].Warm(ctx))
			if err != nil {
				return next, fmt.Errorf("the new store is not ready, so writes would fail in phase 2: %w", err)
			}
			next.Seals[oldSide], err = o.seal(ctx, oldSide)
		case ReadOld:
			next.Seals[newSide] = status.Verify.Seal
			err = o.checkVerified(ctx, status)
		case ReadNew:
			next.Seals[oldSide] = Seal{}
			err = o.checkPrimary(ctx, status)
		case NewOnly:
			err = errors.New("the migration is in its last phase")
		}
		return next, err
	})
}

// Rollback moves to the previous phase, and waits for the nodes to follow. Neither a lagging node nor a failure of
// the store being left can prevent the change.
func (o *Operator) Rollback(ctx context.Context) (Status, error) {
	return o.changePhase(ctx, func(s *zookeeper.Session) (next State, err error) {
		status, _, err := o.status(ctx, s)
		if err != nil {
			return next, err
		}
		next = status.stepTo(status.Phase - 1)
		switch status.Phase {
		case OldOnly:
			err = errors.New("the migration is in its first phase")
		case ReadOld:
			next.Seals[newSide] = Seal{}
		case ReadNew:
			next.Seals[oldSide], err = o.checkReturnToOld(ctx, status)
		}
		return next, err
	})
}

// checkReturnToOld returns the old store's seal, or why reads may not go back to the old store.
func (o *Operator) checkReturnToOld(ctx context.Context, status Status) (Seal, error) {
	seal := status.Seals[oldSide]
	err := o.checkSeal(ctx, oldSide, seal)
	if err == nil || o.Force {
		return seal, nil
	}
	if !errors.Is(err, errSealBroken) {
		return seal, fmt.Errorf("%w; to roll back anyway, give --force", err)
	}
	if seal == (Seal{}) {
		err = fmt.Errorf("%s has missed the writes of phase 4", status.Other)
	}
	if unverified := o.checkVerified(ctx, status); unverified != nil {
		return seal, fmt.Errorf("%w, and %w; or, to roll back anyway, give --force", err, unverified)
	}
	return status.Verify.Seal, nil
}

// changePhase moves to the state that choose returns. It holds a lock in ZooKeeper, which excludes other commands.
func (o *Operator) changePhase(ctx context.Context, choose func(*zookeeper.Session) (State, error)) (status Status, err error) {
	err = o.withSession(ctx, func(s *zookeeper.Session) error {
		if won, err := s.TryLock(o.node.Child(lockPath)); !won {
			return cmp.Or(err, fmt.Errorf("another command is changing the phase; if it has died, its lock expires after about %v", zookeeper.SessionTimeout))
		}
		next, err := choose(s)
		if err != nil {
			return fmt.Errorf("%w (nothing was changed)", err)
		}
		marker := store.Write{Key: o.markerKey, Value: store.Value{Bytes: encode(next)}}
		if err := o.write(ctx, next.Phase.primary(), marker)[0].Err; err != nil {
			return fmt.Errorf("writing the phase marker to the next phase's primary store failed, so the phase may or may not have changed: %w", err)
		}
		o.adopt(next)
		// A failure is ignored, because the other store being down may be the reason for a rollback.
		o.write(ctx, next.Phase.primary().other(), marker)
		status, err = o.awaitNodes(ctx, s)
		if err != nil {
			return fmt.Errorf("the phase has changed, but %w", err)
		}
		return nil
	})
	return status, err
}
