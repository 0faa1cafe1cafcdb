package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/internal/remote"
)

// failoverCheckTimeout limits each of the two steps of checkMaster: asking the Sentinels, and asking the servers that
// they list.
const failoverCheckTimeout = time.Second

// A write that fails with one of these errors is sent again, to whichever server is the master by then.
var (
	errMasterReplaced = errors.New("a failover is in progress")
	errMasterInDoubt  = errors.New("a failover may be in progress")
)

// sentinels detects a failover of a master that Sentinel monitors.
type sentinels struct {
	name    string // the master's name
	clients []*goredis.SentinelClient
	// storeClient is the store's own client, which connects to whichever server the Sentinels name as the master.
	storeClient *goredis.Client
	connect     func(address string) *goredis.Client
	guard       *remote.Guard
}

// checkMaster checks whether a replica has taken over from the master that old describes. It returns errMasterReplaced
// if a replica has, nil if none has, and errMasterInDoubt if it cannot tell. A nil receiver means a store without
// Sentinel, and returns nil.
//
// checkMaster asks the replicas themselves, since at first only the Sentinel that leads a failover knows about the
// failover.
func (s *sentinels) checkMaster(ctx context.Context, old replication, last survey) error {
	if s == nil {
		return nil
	}
	servers, err := s.listServers(ctx)
	if err != nil && last.id != old.id {
		return fmt.Errorf("%w, and no Sentinel answers: %w", errMasterInDoubt, err)
	}
	if err != nil {
		servers = last.attached // the last known replicas let writes continue while the Sentinels are down
	}
	ctx, cancel := failoverCheckContext(ctx)
	defer cancel()
	answers := askAll(s.guard, servers, func(address string) error { return s.checkServer(ctx, address, old) })
	var doubt error
	for range servers {
		answer := <-answers
		if errors.Is(answer, errMasterReplaced) {
			s.refreshMaster(ctx)
			return answer
		}
		if answer != nil {
			doubt = answer
		}
	}
	return doubt
}

func failoverCheckContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, remote.HalfTime(ctx, failoverCheckTimeout))
}

// checkServer asks one server whether it has taken over from the master that old describes. The results are those of
// checkMaster.
func (s *sentinels) checkServer(ctx context.Context, address string, old replication) error {
	client := s.connect(address)
	defer client.Close()
	info, err := client.Info(ctx, "replication").Result()
	other := parseReplication(info)
	switch {
	case other.isMaster && old.id != "" && other.formerID == old.id:
		return errMasterReplaced
	case err == nil:
		return nil
	case errors.Is(err, syscall.ECONNREFUSED): // the server is not running
		return nil
	case slices.Contains(old.attached, address): // a promoted replica would have disconnected from its master
		return nil
	}
	return fmt.Errorf("%w: %s is not connected to the master, and cannot be queried: %w", errMasterInDoubt, address, err)
}

// listServers returns the addresses of the master and its replicas, from the first Sentinel that answers.
func (s *sentinels) listServers(ctx context.Context) (addresses []string, err error) {
	ctx, cancel := failoverCheckContext(ctx)
	defer cancel()
	type list struct {
		addresses []string
		err       error
	}
	answers := askAll(s.guard, s.clients, func(sentinel *goredis.SentinelClient) list {
		addresses, err := s.servers(ctx, sentinel)
		return list{addresses, err}
	})
	for range s.clients {
		answer := <-answers
		if answer.err == nil {
			return answer.addresses, nil
		}
		err = answer.err
	}
	return nil, err
}

// servers asks one Sentinel for the addresses of the master and its replicas. It omits the replicas that the Sentinel
// considers down.
func (s *sentinels) servers(ctx context.Context, sentinel *goredis.SentinelClient) (addresses []string, err error) {
	replicas, err := sentinel.Replicas(ctx, s.name).Result()
	if err != nil {
		return nil, err
	}
	for _, replica := range replicas {
		if !strings.Contains(replica["flags"], "s_down") {
			addresses = append(addresses, net.JoinHostPort(replica["ip"], replica["port"]))
		}
	}
	// Asking for the master last ensures that a replica which is promoted between the two calls is in one of the
	// answers.
	master, err := sentinel.GetMasterAddrByName(ctx, s.name).Result()
	if len(master) == 2 {
		addresses = append(addresses, net.JoinHostPort(master[0], master[1]))
	}
	return addresses, err
}

// refreshMaster makes the store's client ask the Sentinels for the master again, by opening a new connection. Otherwise
// the client would wait for the end of the failover, which comes only once the other replicas have synchronised.
func (s *sentinels) refreshMaster(ctx context.Context) {
	connection := s.storeClient.Subscribe(ctx)
	defer connection.Close()
	_ = connection.Ping(ctx) // only the dialling matters
}

// askAll calls ask for all the items concurrently. The returned channel gets one answer for each item, and need not be
// drained.
func askAll[Item, Answer any](guard *remote.Guard, items []Item, ask func(Item) Answer) <-chan Answer {
	answers := make(chan Answer, len(items))
	for _, item := range items {
		guard.Go(func() { answers <- ask(item) })
	}
	return answers
}
