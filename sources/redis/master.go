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
	// surveyEvery is how often a master that takes writes is asked for its replicas.
	surveyEvery = time.Second
	// longSilence is a time between two surveys in which a replica could have both come and been promoted.
	longSilence = 3 * surveyEvery
)

var errReadOnly = errors.New("the server is a read-only replica: give its store the address of the master")

// master makes the writes to one server, and has them reach its replicas.
//
// A write waits for all the replicas that keep up, since a failover may choose any of them. A replica that
// does not confirm it is either down or promoted. Sentinel promotes a replica without telling the master,
// which goes on taking writes that will be lost. So the write counts only once it is known that no replica
// has taken over. From then on nothing waits for the missing replica, until it has caught up.
type master struct {
	client    *goredis.Client
	sentinels *sentinels // nil unless they name the master
	// fixed marks the store's only server. No Sentinel or Cluster will name another to write to.
	fixed    bool
	log      *slog.Logger
	warnOnce sync.Once
	// usedAt is when a Cluster's node was last given writes. The database's mu guards it.
	usedAt time.Time

	mu     sync.Mutex
	latest survey
}

// survey is what is known of a master's replicas.
type survey struct {
	at time.Time
	// id is the master's replication id. The rest does not apply to a server that has another.
	id string
	// replicas is how many a write waits for.
	replicas int
	// caughtUp is the offset that a replica must reach to be counted.
	caughtUp int64
	// attached has the address of each replica that was connected, whether or not it keeps up.
	attached []string
	// objection is what checkMaster said against the master, or nil. No write is sent while there is one.
	objection error
}

// accountsFor reports whether a master is still the one surveyed, and has lost no replica since.
func (s survey) accountsFor(seen replication) bool {
	return seen.id == s.id && len(seen.attached) >= len(s.attached)
}

// write returns the command of each job, which has its answer. It fails with errReplaced or errInDoubt
// if the writes have to be sent again.
func (m *master) write(ctx context.Context, jobs []job) ([]*goredis.Cmd, error) {
	var known survey
	if slices.ContainsFunc(jobs, mustLast) {
		var err error
		known, err = m.freshSurvey(ctx)
		if err != nil {
			return nil, err
		}
	}
	pipe := m.client.Pipeline()
	commands := make([]*goredis.Cmd, len(jobs))
	for i, j := range jobs {
		if j.detour.asking {
			pipe.Do(ctx, "asking")
		}
		commands[i] = queueWrite(ctx, pipe, j.Write)
	}
	// Under Sentinel, a connection can still lead to an earlier master than the survey is of.
	if known.replicas == 0 && (m.sentinels == nil || known.id == "") {
		_, err := pipe.Exec(ctx)
		return commands, ofConnection(err)
	}
	wait := pipe.Do(ctx, "wait", known.replicas, max(1, remote.HalfTime(ctx, replicaWait).Milliseconds()))
	info := pipe.Info(ctx, "replication")
	if _, err := pipe.Exec(ctx); ofConnection(err) != nil {
		return nil, err
	}
	if !slices.ContainsFunc(commands, func(c *goredis.Cmd) bool { return !ofServer(c) }) {
		return commands, nil // all were refused, and the caller needs to know why
	}
	return commands, m.confirm(ctx, known, wait, info)
}

// mustLast is false for the fill of a cache, which the next read would make again.
func mustLast(j job) bool { return j.Op != store.Swap || j.TTL == 0 }

// confirm judges writes by the answers to the WAIT and the INFO that followed them.
func (m *master) confirm(ctx context.Context, known survey, wait *goredis.Cmd, info *goredis.StringCmd) error {
	if m.isWithheld(wait) || m.isWithheld(info) {
		return nil
	}
	if info.Err() != nil {
		return info.Err()
	}
	seen := parseReplication(info.Val())
	if !seen.isMaster {
		m.forget()
		return errReplaced
	}
	confirmed, err := wait.Int()
	if err != nil {
		return err
	}
	if known.accountsFor(seen) && confirmed >= known.replicas {
		return nil
	}
	if objection := m.sentinels.checkMaster(ctx, seen, known); objection != nil {
		return m.suspend(objection)
	}
	m.record(seen, func(s *survey) {
		if seen.id == known.id && confirmed < known.replicas {
			s.replicas = confirmed
			s.caughtUp = seen.offset
		}
	})
	return nil
}

// freshSurvey returns the latest survey, and first makes one if that is old.
func (m *master) freshSurvey(ctx context.Context) (survey, error) {
	m.mu.Lock()
	latest := m.latest
	m.mu.Unlock()
	age := time.Since(latest.at)
	if age < surveyEvery && latest.objection == nil {
		return latest, nil
	}
	info := m.client.Info(ctx, "replication")
	if info.Err() != nil && !m.isWithheld(info) {
		return survey{}, info.Err()
	}
	seen := parseReplication(info.Val())
	if m.fixed && seen.isReadOnly { // Redis itself says so only once a script gets as far as writing
		return survey{}, errReadOnly
	}
	// A replica that the last survey knew cannot be promoted without leaving the master, which accountsFor notices.
	mayBeReplaced := !latest.accountsFor(seen) || age > longSilence || latest.objection != nil
	if seen.isMaster && mayBeReplaced {
		if objection := m.sentinels.checkMaster(ctx, seen, latest); objection != nil {
			return survey{}, m.suspend(objection)
		}
	}
	return m.record(seen, func(s *survey) {
		s.replicas = max(s.replicas, seen.replicasAt(s.caughtUp)) // only confirm may give up on a replica
	}), nil
}

// record notes what a master that may take writes has said, and returns the new survey.
// recount sets the replicas that a write waits for.
func (m *master) record(seen replication, recount func(*survey)) survey {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest.id != seen.id || !seen.isMaster {
		m.latest = survey{id: seen.id, replicas: seen.replicasAt(0)}
	}
	m.latest.at = time.Now()
	m.latest.attached = seen.attached
	m.latest.objection = nil
	before := m.latest.replicas
	recount(&m.latest)
	switch after := m.latest.replicas; {
	case after < before:
		m.log.Warn("a replica lags or is down, so writes no longer wait for it; a failover to it would lose them", "waiting_for", after)
	case after > before:
		m.log.Info("a replica has caught up, and writes wait for it", "waiting_for", after)
	}
	return m.latest
}

// suspend keeps writes from the master until a survey clears it. It returns the objection.
func (m *master) suspend(objection error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest.objection == nil {
		m.log.Warn("writes are paused", "error", objection)
	}
	m.latest.objection = objection
	return objection
}

// forget has the next write make a survey.
func (m *master) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest.at = time.Time{}
}

// isWithheld reports whether the ACL or a proxy keeps a command from recod. Writes then go on without it.
func (m *master) isWithheld(command goredis.Cmder) bool {
	if !isUnavailable(command) {
		return false
	}
	m.warnOnce.Do(func() {
		m.log.Warn("writes cannot wait for replicas without INFO and WAIT, so a failover can lose some", "error", command.Err())
	})
	return true
}
