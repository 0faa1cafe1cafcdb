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

// deletionTTL is how long replicas keep the tombstone of a deleted key. The tombstone must outlive any repair that was
// in flight, or the repair would bring the key back.
const deletionTTL = time.Minute

// job is one write, with its progress through the key's replicas.
type job struct {
	store.Write
	replicas []*replica
	content  *content
	outcome  store.Outcome

	written    []*replica // the replicas that answered the write without an error
	replicaErr error      // the error of a replica that could not be read or written
	finished   bool       // the outcome is final, and no more replicas are written
}

// Write implements store.Store. It reads the replicas of the writes that depend on the stored value, and then writes
// each key's replicas in order.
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
	// A key's replicas are written one after another, so that the first replica that answers decides between racing
	// swaps.
	for rank := range s.replicas {
		var changes []change
		for _, j := range jobs {
			if !j.finished && rank < len(j.replicas) && j.replicas[rank].err == nil {
				changes = append(changes, change{replica: j.replicas[rank], command: j.command(), content: j.content})
			}
		}
		for i, outcome := range s.send(ctx, changes) {
			jobs[changes[i].keyIndex].record(changes[i].replica, outcome)
		}
	}
	outcomes := make([]store.Outcome, len(jobs))
	var extensions []change
	for i, j := range jobs {
		outcomes[i] = j.outcome
		if !j.finished && j.written == nil {
			outcomes[i] = store.Outcome{Err: j.replicaErr}
		} else if !j.finished && j.replicaErr != nil && j.content.expires != 0 {
			// The server that missed the write may come back with an item that would outlast this one.
			for _, r := range j.written {
				extensions = append(extensions, change{replica: r, command: clearExpiry})
			}
		}
	}
	s.send(ctx, extensions)
	return outcomes
}

func (j *job) replicated() bool { return len(j.replicas) > 1 }

// readsFirst reports whether the job must read its replicas before it writes. A swap needs the old item, and a
// replicated delete must report whether the key existed.
func (j *job) readsFirst() bool {
	return j.Op == store.Swap && j.Old != nil || j.Op != store.Put && j.replicated()
}

// needsEveryReplica reports whether the job is a replicated swap in storage. An unread replica may hold a newer value,
// and then either that value or the swap would be lost. A cache fill can afford such a loss.
func (j *job) needsEveryReplica() bool { return j.Op == store.Swap && !j.Cached && j.replicated() }

// checkRead returns an error if the job needs every replica and could not read one of them.
func (j *job) checkRead() error {
	if err := unreadReplicaError(j.replicas); err != nil && j.needsEveryReplica() {
		return fmt.Errorf("the key was not changed, since a replica that may have a newer value cannot be read: %w", err)
	}
	return nil
}

// prepare builds the content to write from what the replicas hold. It finishes the job instead if sizeErr is not nil,
// or if the job is a swap that cannot succeed.
func (j *job) prepare(sizeErr error) {
	held, err := newest(j.replicas)
	if at := slices.IndexFunc(j.replicas, func(r *replica) bool { return r.err != nil }); at >= 0 {
		j.replicaErr = j.replicas[at].err
	}
	j.content = &content{bytes: j.Bytes, deleted: j.Op == store.Delete}
	stamp := time.Now().UnixNano()
	ttl := j.TTL
	switch {
	case sizeErr != nil:
		j.outcome.Err = sizeErr
		j.finished = true
	case j.Op == store.Delete:
		j.outcome.Done = held.live() || err != nil
		ttl = deletionTTL
	case j.Op == store.Swap:
		j.outcome.Err = cmp.Or(err, j.checkRead())
		holdsOld := j.Old == nil
		if held.live() {
			holdsOld = j.Old != nil && bytes.Equal(held.bytes, j.Old)
		}
		j.finished = j.outcome.Err != nil || !holdsOld
		// A swap's stamp directly follows the stamp that it replaces, so that a put which races with the swap is newer.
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

// command returns the command that applies the job to one replica.
func (j *job) command() command {
	switch {
	case j.Op == store.Swap:
		return swap
	case j.Op == store.Delete && !j.replicated():
		return remove
	case j.Op == store.Put && !j.Cached:
		return setOrKeep
	}
	return setOrDrop // an entry of a cache is better lost than out of date
}

// record updates the job with the outcome at one replica. The first replica that answers decides whether the write is
// done, except for a replicated delete, which prepare has decided.
func (j *job) record(r *replica, outcome store.Outcome) {
	if outcome.Err != nil {
		j.replicaErr = outcome.Err
		if j.written == nil && j.needsEveryReplica() && !isNotRunning(outcome.Err) {
			// The first replica decides between swaps that race, and another node's swap may be winning there.
			j.outcome.Err = outcome.Err
			j.finished = true
		}
		return
	}
	if j.written == nil && (j.Op != store.Delete || !j.replicated()) {
		j.outcome.Done = outcome.Done
		j.finished = !outcome.Done
	}
	j.written = append(j.written, r)
}
