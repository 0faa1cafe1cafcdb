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

// inquiryWait is the longest that a write waits for the Sentinels, and then for the servers that they list.
const inquiryWait = time.Second

// A write that fails with one of these is sent again, to whichever server is the master by then.
var (
	errReplaced = errors.New("a replica is taking the master's place")
	errInDoubt  = errors.New("a replica may be taking the master's place")
)

// sentinels finds out whether a failover is under way.
type sentinels struct {
	name    string // of the master
	clients []*goredis.SentinelClient
	// follower is the store's own client, which connects to whichever server they name.
	follower *goredis.Client
	connect  func(address string) *goredis.Client
	guard    *remote.Guard
}

// checkMaster asks whether a replica has taken over from a master. It returns errReplaced for yes, nil for no,
// and errInDoubt if that is unknown. Where s is nil, the answer is no.
//
// It asks the replicas themselves, since at first only the Sentinel that leads a failover knows of it.
func (s *sentinels) checkMaster(ctx context.Context, old replication, last survey) error {
	if s == nil {
		return nil
	}
	servers, err := s.listServers(ctx)
	if err != nil && last.id != old.id {
		return fmt.Errorf("%w, and no Sentinel can be asked: %w", errInDoubt, err)
	}
	if err != nil {
		servers = last.attached // so that writes outlast an outage of the Sentinels
	}
	ctx, cancel := inquiryContext(ctx)
	defer cancel()
	answers := askAll(s.guard, servers, func(address string) error { return s.checkServer(ctx, address, old) })
	var doubt error
	for range servers {
		answer := <-answers
		if errors.Is(answer, errReplaced) {
			s.hurry(ctx)
			return answer
		}
		if answer != nil {
			doubt = answer
		}
	}
	return doubt
}

func inquiryContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, remote.HalfTime(ctx, inquiryWait))
}

// checkServer asks one server whether it has taken over from a master, and answers as checkMaster does.
func (s *sentinels) checkServer(ctx context.Context, address string, old replication) error {
	client := s.connect(address)
	defer client.Close()
	info, err := client.Info(ctx, "replication").Result()
	other := parseReplication(info)
	switch {
	case other.isMaster && old.id != "" && other.formerID == old.id:
		return errReplaced
	case err == nil:
		return nil
	case errors.Is(err, syscall.ECONNREFUSED): // it is not running
		return nil
	case slices.Contains(old.attached, address): // a replica hangs up on its master when it is promoted
		return nil
	}
	return fmt.Errorf("%w: %s is not connected to the master, and cannot be asked: %w", errInDoubt, address, err)
}

// listServers returns the list of the first Sentinel to answer.
func (s *sentinels) listServers(ctx context.Context) (addresses []string, err error) {
	ctx, cancel := inquiryContext(ctx)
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

// servers returns the addresses of the master and the replicas, but for replicas that a Sentinel holds to be down.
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
	// The master is asked for last, so that a replica which is promoted meanwhile is in one answer.
	master, err := sentinel.GetMasterAddrByName(ctx, s.name).Result()
	if len(master) == 2 {
		addresses = append(addresses, net.JoinHostPort(master[0], master[1]))
	}
	return addresses, err
}

// hurry has the store's client ask for the master again, as it does for each new connection. By itself
// it would wait for the end of the failover, which comes only once the other replicas have synchronised.
func (s *sentinels) hurry(ctx context.Context) {
	connection := s.follower.Subscribe(ctx)
	defer connection.Close()
	_ = connection.Ping(ctx) // only the dialling matters
}

// askAll asks about all the items at once. The channel gets one answer for each, and need not be drained.
func askAll[Item, Answer any](guard *remote.Guard, items []Item, ask func(Item) Answer) <-chan Answer {
	answers := make(chan Answer, len(items))
	for _, item := range items {
		guard.Go(func() { answers <- ask(item) })
	}
	return answers
}
