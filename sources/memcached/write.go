package memcached

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// deletionTTL lets a deletion outlive any repair that was under way.
const deletionTTL = time.Minute

// job is a write on its way through its replicas.
type job struct {
	store.Write
	replicas []*replica
	content  *content
	outcome  store.Outcome

	reached []*replica // that took the write
	missed  error      // of one that did not
	over    bool
}

func (s *cluster) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	jobs := make([]*job, len(writes))
	toRead := make([][]*replica, len(writes))
	stragglerWait := s.stragglerWait
	for i, w := range writes {
		jobs[i] = &job{Write: w, replicas: s.replicasOf(i, w.Key)}
		for _, r := range jobs[i].replicas {
			r.missSuffices = true // checkRead decides which writes need more
		}
		if jobs[i].needsEveryReplica() {
			stragglerWait = s.Timeout
		}
		if jobs[i].readsFirst() {
			toRead[i] = jobs[i].replicas
		}
	}
	s.fetch(ctx, remote.Write, stragglerWait, toRead, func([]int) {})
	for _, j := range jobs {
		j.prepare(s.fitsKnownLimits(j.replicas, j.Value))
	}
	// One replica after another, so that the first to answer decides between swaps that race.
	for rank := range s.replicas {
		var changes []change
		for _, j := range jobs {
			if !j.over && rank < len(j.replicas) && j.replicas[rank].err == nil {
				changes = append(changes, change{j.replicas[rank], j.command(), j.content})
			}
		}
		for i, outcome := range s.send(ctx, changes) {
			jobs[changes[i].of].record(changes[i].replica, outcome)
		}
	}
	outcomes := make([]store.Outcome, len(jobs))
	var extensions []change
	for i, j := range jobs {
		outcomes[i] = j.outcome
		if !j.over && j.reached == nil {
			outcomes[i] = store.Outcome{Err: j.missed}
		} else if !j.over && j.missed != nil && j.content.expires != 0 {
			// The server that missed the write may come back with an item that would outlast this one.
			for _, r := range j.reached {
				extensions = append(extensions, change{replica: r, command: clearExpiry})
			}
		}
	}
	s.send(ctx, extensions)
	return outcomes
}

func (j *job) replicated() bool { return len(j.replicas) > 1 }

func (j *job) readsFirst() bool {
	return j.Op == store.Swap && j.Old != nil || j.Op != store.Put && j.replicated()
}

// needsEveryReplica reports whether a job is a swap in storage. A replica that it has not read may hold a newer
// value, and then either that or the swap would be lost. For a cache's fill that does no harm.
func (j *job) needsEveryReplica() bool { return j.Op == store.Swap && j.TTL == 0 && j.replicated() }

// checkRead fails a job that needs a replica which it could not read.
func (j *job) checkRead() error {
	if err := unread(j.replicas); err != nil && j.needsEveryReplica() {
		return fmt.Errorf("the key was not changed, since a replica that may have a newer value cannot be read: %w", err)
	}
	return nil
}

// prepare works out what to write, or ends a job that has nothing to.
func (j *job) prepare(unfit error) {
	held, err := newest(j.replicas)
	if at := slices.IndexFunc(j.replicas, func(r *replica) bool { return r.err != nil }); at >= 0 {
		j.missed = j.replicas[at].err
	}
	j.content = &content{bytes: j.Bytes, deleted: j.Op == store.Delete}
	stamp := time.Now().UnixNano()
	ttl := j.TTL
	switch {
	case unfit != nil:
		j.outcome.Err = unfit
		j.over = true
	case j.Op == store.Delete:
		j.outcome.Done = held.live() || err != nil
		ttl = deletionTTL
	case j.Op == store.Swap:
		j.outcome.Err = cmp.Or(err, j.checkRead())
		j.over = j.outcome.Err != nil || held.live() != (j.Old != nil) || held.live() && !bytes.Equal(held.bytes, j.Old)
		// It comes straight after what it replaces, so that a put which races with it is the newer.
		stamp = 1
		if held != nil {
			stamp += held.stamp
		}
	}
	if j.replicated() {
		j.content.stamp = stamp
	}
	if ttl > 0 {
		j.content.expires = time.Now().Add(ttl).Unix() + 1
	}
}

func (j *job) command() command {
	switch {
	case j.Op == store.Swap:
		return swap
	case j.Op == store.Delete && !j.replicated():
		return remove
	case j.Op == store.Put && j.TTL == 0:
		return setOrKeep
	}
	return setOrDrop // an entry of a cache is better lost than out of date
}

func (j *job) record(r *replica, outcome store.Outcome) {
	if outcome.Err != nil {
		j.missed = outcome.Err
		if j.reached == nil && j.needsEveryReplica() && !hasEnded(outcome.Err) {
			// The first replica decides between swaps that race, and another node's may be winning there.
			j.outcome.Err = outcome.Err
			j.over = true
		}
		return
	}
	if j.reached == nil && (j.Op != store.Delete || !j.replicated()) {
		j.outcome.Done = outcome.Done
		j.over = !outcome.Done
	}
	j.reached = append(j.reached, r)
}
