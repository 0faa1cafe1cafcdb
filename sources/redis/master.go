package redis

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

const (
	// replicaWait is the longest that a write waits for replicas.
	replicaWait = time.Second
	// surveyInterval is how often a master that takes writes is asked about its replicas.
	surveyInterval = time.Second
	// maxSurveyGap is the longest gap between two surveys that needs no check for a failover. In a longer gap, a new
	// replica could both attach and be promoted unseen.
	maxSurveyGap = 3 * surveyInterval
)

var errReadOnly = errors.New("the server is a read-only replica: give its store the address of the master")

// master sends the writes to one Redis master, and waits for them to reach its replicas.
//
// A write waits for all the replicas that keep up, since a failover may choose any of them. A replica that does not
// confirm the write is either down or promoted. Sentinel promotes a replica without telling the old master, which goes
// on taking writes that will be lost. So an unconfirmed write succeeds only once checkMaster has found that no replica
// has taken over. Later writes do not wait for the missing replica until it has caught up.
type master struct {
	client    *goredis.Client
	sentinels *sentinels // nil unless the store uses Sentinel
	// fixed is true for a store with a single server, where no Sentinel or Cluster can name another master.
	fixed    bool
	log      *slog.Logger
	warnOnce sync.Once
	// usedAt is when a Cluster's node was last given writes. The database's mu guards it.
	usedAt time.Time

	mu     sync.Mutex
	latest survey
}

// survey is a snapshot of a master's replicas, taken from INFO replication.
type survey struct {
	at time.Time
	// id is the master's replication id. The survey does not apply to a server with a different id.
	id string
	// replicas is the number of replicas that a write waits for.
	replicas int
	// caughtUp is the offset that a lagging replica must reach before writes wait for it again.
	caughtUp int64
	// attached has the address of each replica that was connected, whether or not it keeps up.
	attached []string
	// failoverErr is the error from checkMaster, or nil. While it is set, no write that must be durable is sent.
	failoverErr error
}

// stillDescribes reports whether seen is from the surveyed master, and that master has at least as many replicas
// attached as in the survey.
func (s survey) stillDescribes(seen replication) bool {
	return seen.id == s.id && len(seen.attached) >= len(s.attached)
}

// write sends jobs in one pipeline, and returns each job's command, which holds the answer. It fails with
// errMasterReplaced or errMasterInDoubt if the jobs must be sent again.
func (m *master) write(ctx context.Context, jobs []job) ([]*goredis.Cmd, error) {
	var known survey
	if slices.ContainsFunc(jobs, mustBeDurable) {
		var err error
		known, err = m.freshSurvey(ctx)
		if err != nil {
			return nil, err
		}
	}
	pipe := m.client.Pipeline()
	commands := make([]*goredis.Cmd, len(jobs))
	for i, j := range jobs {
		if j.redirect.asking {
			pipe.Do(ctx, "asking")
		}
		commands[i] = queueWrite(ctx, pipe, j.Write)
	}
	// With no replicas to wait for, WAIT and INFO are skipped. Under Sentinel they are still needed, because a pooled
	// connection can lead to an earlier master than the surveyed master.
	if known.replicas == 0 && (m.sentinels == nil || known.id == "") {
		_, err := pipe.Exec(ctx)
		return commands, connectionError(err)
	}
	wait := pipe.Do(ctx, "wait", known.replicas, max(1, remote.HalfTime(ctx, replicaWait).Milliseconds()))
	info := pipe.Info(ctx, "replication")
	if _, err := pipe.Exec(ctx); connectionError(err) != nil {
		return nil, err
	}
	if !slices.ContainsFunc(commands, func(c *goredis.Cmd) bool { return !isServerFailure(c) }) {
		return commands, nil // every write was refused, and the caller needs to know why
	}
	return commands, m.confirm(ctx, known, wait, info)
}

// mustBeDurable reports whether a write must survive a failover. Only a cache fill need not, since the next read would
// repeat the fill.
func mustBeDurable(j job) bool { return j.Op != store.Swap || !j.Cached }

// confirm decides from the answers to WAIT and INFO whether the writes before them are safe from a failover. It returns
// nil if they are, or if the server does not offer those commands.
func (m *master) confirm(ctx context.Context, known survey, wait *goredis.Cmd, info *goredis.StringCmd) error {
	if m.warnIfUnavailable(wait) || m.warnIfUnavailable(info) {
		return nil
	}
	if info.Err() != nil {
		return info.Err()
	}
	seen := parseReplication(info.Val())
	if !seen.isMaster {
		m.expireSurvey()
		return errMasterReplaced
	}
	confirmed, err := wait.Int()
	if err != nil {
		return err
	}
	if known.stillDescribes(seen) && confirmed >= known.replicas {
		return nil
	}
	if failoverErr := m.sentinels.checkMaster(ctx, seen, known); failoverErr != nil {
		return m.suspend(failoverErr)
	}
	m.record(seen, func(s *survey) {
		if seen.id == known.id && confirmed < known.replicas {
			s.replicas = confirmed
			s.caughtUp = seen.offset
		}
	})
	return nil
}

// freshSurvey returns the latest survey. It first takes a new survey if the latest is old or writes are suspended.
func (m *master) freshSurvey(ctx context.Context) (survey, error) {
	m.mu.Lock()
	latest := m.latest
	m.mu.Unlock()
	age := time.Since(latest.at)
	if age < surveyInterval && latest.failoverErr == nil {
		return latest, nil
	}
	info := m.client.Info(ctx, "replication")
	if info.Err() != nil && !m.warnIfUnavailable(info) {
		return survey{}, info.Err()
	}
	seen := parseReplication(info.Val())
	if m.fixed && seen.isReadOnly { // Redis reports READONLY only if a script gets as far as writing
		return survey{}, errReadOnly
	}
	// A replica in the last survey cannot be promoted without leaving the master, which stillDescribes detects.
	mayBeReplaced := !latest.stillDescribes(seen) || age > maxSurveyGap || latest.failoverErr != nil
	if seen.isMaster && mayBeReplaced {
		if failoverErr := m.sentinels.checkMaster(ctx, seen, latest); failoverErr != nil {
			return survey{}, m.suspend(failoverErr)
		}
	}
	return m.record(seen, func(s *survey) {
		s.replicas = max(s.replicas, seen.replicasAt(s.caughtUp)) // only confirm may give up on a replica
	}), nil
}

// record updates the survey from the state of a master that may take writes, and returns the new survey. It calls
// recount to set the number of replicas that a write waits for.
func (m *master) record(seen replication, recount func(*survey)) survey {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest.id != seen.id || !seen.isMaster {
		m.latest = survey{id: seen.id, replicas: seen.replicasAt(0)}
	}
	m.latest.at = time.Now()
	m.latest.attached = seen.attached
	m.latest.failoverErr = nil
	before := m.latest.replicas
	recount(&m.latest)
	after := m.latest.replicas
	switch {
	case after < before:
		m.log.Warn("a replica lags or is down, so writes no longer wait for it; a failover to it would lose them", "waiting_for", after)
	case after > before:
		m.log.Info("a replica has caught up, and writes wait for it", "waiting_for", after)
	}
	return m.latest
}

// suspend pauses durable writes to the master until a survey finds no failover. It returns failoverErr.
func (m *master) suspend(failoverErr error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest.failoverErr == nil {
		m.log.Warn("writes are paused", "error", failoverErr)
	}
	m.latest.failoverErr = failoverErr
	return failoverErr
}

// expireSurvey makes the next durable write take a new survey.
func (m *master) expireSurvey() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest.at = time.Time{}
}

// warnIfUnavailable reports whether the ACL or a proxy blocks a command, and logs a warning the first time. Writes then
// continue without the command.
func (m *master) warnIfUnavailable(command goredis.Cmder) bool {
	if !isUnavailable(command) {
		return false
	}
	m.warnOnce.Do(func() {
		m.log.Warn("writes cannot wait for replicas without INFO and WAIT, so a failover can lose some", "error", command.Err())
	})
	return true
}
