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
	"github.com/recod/recod/sources/store"
)

const (
	writesPerCall = 128
	// resendFor is how long a write goes on looking for its master, if its caller has that long.
	resendFor    = 15 * time.Second
	longestPause = 100 * time.Millisecond
)

// job is a write on its way to a master.
type job struct {
	store.Write
	at int // its position among the caller's writes
	// detour is where a Cluster has said to send it, if anywhere.
	detour detour
}

// detour is the error of a write that has to be sent again.
type detour struct {
	// server is empty for whichever has the key by then.
	server string
	// asking marks a server that is still importing the key's slot.
	asking bool
	cause  error
}

func (d detour) Error() string { return d.cause.Error() }

// Write follows a Cluster's redirections itself. The client would, but it could not then send WAIT on
// the connection that made the write.
func (d *database) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	outcomes := make([]store.Outcome, len(writes))
	jobs := make([]job, len(writes))
	for i, w := range writes {
		jobs[i] = job{Write: w, at: i}
	}
	deadline := time.Now().Add(resendFor)
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, longestPause) {
		jobs = d.try(ctx, jobs, outcomes)
		if len(jobs) == 0 || time.Now().After(deadline) {
			return outcomes
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return outcomes
		}
	}
}

// try sends each job once and notes its outcome. It returns those to send again.
func (d *database) try(ctx context.Context, jobs []job, outcomes []store.Outcome) (again []job) {
	batch := remote.Batch[job, store.Outcome]{
		Guard: d.guard, Operation: remote.Write, Items: jobs, PerCall: writesPerCall, Server: d.serverOfJob, Call: d.send,
	}
	for i, outcome := range remote.WriteBatch(ctx, batch) {
		j := jobs[i]
		outcomes[j.at] = outcome
		if errors.As(outcome.Err, &j.detour) {
			again = append(again, j)
		}
	}
	return again
}

func (d *database) serverOfJob(j job) string {
	if j.detour.server != "" {
		return j.detour.server
	}
	return d.serverOf(j.Key)
}

// send makes writes on one server. Its error is the server's, and never that of one key.
func (d *database) send(ctx context.Context, server string, jobs []job) ([]store.Outcome, error) {
	if d.cluster != nil && server == d.name {
		return d.locate(ctx, jobs)
	}
	m := d.masterAt(server)
	commands, err := m.write(ctx, jobs)
	if isHangUp(err) { // as in a failover, or on a connection that died unnoticed
		m.forget()
		commands, err = m.write(ctx, jobs)
	}
	outcomes := make([]store.Outcome, len(jobs))
	for i := 0; i < len(commands) && err == nil; i++ {
		outcomes[i], err = d.outcomeOf(server, commands[i])
	}
	if d.cluster != nil && err != nil {
		d.cluster.ReloadState(ctx) // a replica may have taken over
	}
	if errors.Is(err, errReplaced) || errors.Is(err, errInDoubt) {
		return slices.Repeat([]store.Outcome{{Err: detour{cause: err}}}, len(jobs)), nil
	}
	return outcomes, explain(err)
}

// locate learns a Cluster's slots, and answers each job with a detour to its master.
func (d *database) locate(ctx context.Context, jobs []job) ([]store.Outcome, error) {
	outcomes := make([]store.Outcome, len(jobs))
	for i, j := range jobs {
		node, err := d.cluster.MasterForKey(ctx, j.Name)
		if err != nil {
			return nil, explain(err)
		}
		outcomes[i].Err = detour{server: node.Options().Addr, cause: errors.New("the Cluster's slots were not known in time")}
	}
	d.mapped.Store(true)
	return outcomes, nil
}

// outcomeOf returns how a write ended, or else the failure of its server.
func (d *database) outcomeOf(server string, command *goredis.Cmd) (store.Outcome, error) {
	err := command.Err()
	if !ofServer(command) {
		return store.Outcome{Done: command.Val() == "OK" || command.Val() == int64(1), Err: ofKey(command)}, nil
	}
	if d.sentinels != nil && goredis.IsReadOnlyError(err) {
		return store.Outcome{}, errReplaced
	}
	if d.cluster == nil {
		return store.Outcome{}, err
	}
	if address, ok := goredis.IsMovedError(err); ok {
		d.cluster.ReloadState(context.Background())
		return store.Outcome{Err: detour{server: withHostOf(server, address), cause: err}}, nil
	}
	if address, ok := goredis.IsAskError(err); ok {
		return store.Outcome{Err: detour{server: withHostOf(server, address), asking: true, cause: err}}, nil
	}
	if strings.Contains(err.Error(), "non local key") { // see replaceMembers
		return store.Outcome{Err: detour{cause: err}}, nil
	}
	return store.Outcome{}, err
}

// withHostOf completes the address in a redirection. One with no host is on the host that gave it.
func withHostOf(server, address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host != "" {
		return address
	}
	host, _, _ = net.SplitHostPort(server)
	return net.JoinHostPort(host, port)
}
