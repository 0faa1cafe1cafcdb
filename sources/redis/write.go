package redis

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
)

const (
	writesPerCall = 128
	// resendTimeout is how long a write keeps being resent in search of its master, unless its context ends first.
	resendTimeout  = 15 * time.Second
	maxResendPause = 100 * time.Millisecond
)

// job is one write, with the state that resending it needs.
type job struct {
	store.Write
	at int // the write's position among the caller's writes
	// redirect says where to send the write next. It is zero for the first attempt.
	redirect redirect
}

// redirect is the error of a write that must be sent again, as after a Cluster's MOVED or ASK, or during a failover.
type redirect struct {
	// server is where to send the write. Empty means whichever server holds the key by then.
	server string
	// asking means that the server is still importing the key's slot, so ASKING must precede the write.
	asking bool
	cause  error
}

func (d redirect) Error() string { return d.cause.Error() }

// Write implements store.Store. It follows a Cluster's redirections itself. If the client library followed them, WAIT
// could not be sent on the connection that made the write.
func (d *database) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	outcomes := make([]store.Outcome, len(writes))
	jobs := make([]job, len(writes))
	for i, w := range writes {
		jobs[i] = job{Write: w, at: i}
	}
	deadline := time.Now().Add(resendTimeout)
	for range retry.Attempts(ctx, time.Millisecond, maxResendPause) {
		jobs = d.sendOnce(ctx, jobs, outcomes)
		if len(jobs) == 0 || time.Now().After(deadline) {
			break
		}
	}
	return outcomes
}

// sendOnce sends each job once, and records its outcome in outcomes. It returns the jobs that must be sent again.
func (d *database) sendOnce(ctx context.Context, jobs []job, outcomes []store.Outcome) (again []job) {
	batch := remote.Batch[job, store.Outcome]{
		Guard: d.guard, Operation: remote.Write, Items: jobs, PerCall: writesPerCall, Server: d.serverOfJob, Call: d.send,
	}
	for i, outcome := range remote.WriteBatch(ctx, batch) {
		j := jobs[i]
		outcomes[j.at] = outcome
		if errors.As(outcome.Err, &j.redirect) {
			again = append(again, j)
		}
	}
	return again
}

func (d *database) serverOfJob(j job) string {
	if j.redirect.server != "" {
		return j.redirect.server
	}
	return d.serverOf(j.Key)
}

// send sends jobs to one server. An error means that the server failed. An error about one key is in that job's
// outcome.
func (d *database) send(ctx context.Context, server string, jobs []job) ([]store.Outcome, error) {
	if d.cluster != nil && server == d.name {
		return d.locate(ctx, jobs)
	}
	m := d.masterAt(server)
	commands, err := m.write(ctx, jobs)
	if isDisconnect(err) { // a failover closes connections, and an idle connection can die unnoticed
		m.expireSurvey()
		commands, err = m.write(ctx, jobs)
	}
	outcomes := make([]store.Outcome, len(jobs))
	for i := 0; i < len(commands) && err == nil; i++ {
		outcomes[i], err = d.outcomeOf(server, commands[i])
	}
	if d.cluster != nil && err != nil {
		d.cluster.ReloadState(ctx) // a replica may have taken over
	}
	if errors.Is(err, errMasterReplaced) || errors.Is(err, errMasterInDoubt) {
		return slices.Repeat([]store.Outcome{{Err: redirect{cause: err}}}, len(jobs)), nil
	}
	return outcomes, withHint(err)
}

// locate loads a Cluster's slots, and answers each job with a redirect to its master.
func (d *database) locate(ctx context.Context, jobs []job) ([]store.Outcome, error) {
	outcomes := make([]store.Outcome, len(jobs))
	for i, j := range jobs {
		node, err := d.cluster.MasterForKey(ctx, j.Name)
		if err != nil {
			return nil, withHint(err)
		}
		outcomes[i].Err = redirect{server: node.Options().Addr, cause: errors.New("the Cluster's slots were not known in time")}
	}
	d.slotsKnown.Store(true)
	return outcomes, nil
}

// outcomeOf converts the answer to a write. It returns an error if the answer shows that the server failed or is no
// longer the master.
func (d *database) outcomeOf(server string, command *goredis.Cmd) (store.Outcome, error) {
	err := command.Err()
	if !isServerFailure(command) {
		return store.Outcome{Done: command.Val() == "OK" || command.Val() == int64(1), Err: keyError(command)}, nil
	}
	if d.sentinels != nil && goredis.IsReadOnlyError(err) {
		return store.Outcome{}, errMasterReplaced
	}
	if d.cluster == nil {
		return store.Outcome{}, err
	}
	if address, ok := goredis.IsMovedError(err); ok {
		d.cluster.ReloadState(context.Background())
		return store.Outcome{Err: redirect{server: withHostOf(server, address), cause: err}}, nil
	}
	if address, ok := goredis.IsAskError(err); ok {
		return store.Outcome{Err: redirect{server: withHostOf(server, address), asking: true, cause: err}}, nil
	}
	if strings.Contains(err.Error(), "non local key") { // see replaceMembers
		return store.Outcome{Err: redirect{cause: err}}, nil
	}
	return store.Outcome{}, err
}

// withHostOf completes the address in a redirection. An address with no host refers to the host of the server that sent
// the redirection.
func withHostOf(server, address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host != "" {
		return address
	}
	host, _, _ = net.SplitHostPort(server)
	return net.JoinHostPort(host, port)
}
