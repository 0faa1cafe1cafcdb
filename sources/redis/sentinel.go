package redis

import (
	"context"
	"net"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/remote"
)

// inquiryWait is the longest that a write waits to hear whether its master has been replaced.
const inquiryWait = time.Second

// sentinels finds out whether a failover is under way.
type sentinels struct {
	name    string // of the master
	clients []*goredis.SentinelClient
	// follower is the store's own client, which connects to whichever server they name.
	follower *goredis.Client
	connect  func(address string) *goredis.Client
	guard    *remote.Guard
}

// haveReplaced reports whether a replica has taken over from a master. It is false where s is nil.
// It asks the replicas themselves, since at first only the Sentinel that leads a failover knows of it.
func (s *sentinels) haveReplaced(ctx context.Context, old replication) bool {
	if s == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, remote.HalfTime(ctx, inquiryWait))
	defer cancel()
	servers, _ := firstOf(s.guard, s.clients, func(sentinel *goredis.SentinelClient) ([]string, bool) {
		servers, err := s.servers(ctx, sentinel)
		return servers, err == nil
	})
	_, replaced := firstOf(s.guard, servers, func(address string) (struct{}, bool) {
		client := s.connect(address)
		defer client.Close()
		other := parseReplication(client.Info(ctx, "replication").Val())
		return struct{}{}, other.isMaster && old.id != "" && other.formerID == old.id
	})
	if replaced {
		s.hurry(ctx)
	}
	return replaced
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

// firstOf asks about all the items at once, and returns the first answer that is good.
func firstOf[Item, Answer any](guard *remote.Guard, items []Item, ask func(Item) (answer Answer, good bool)) (Answer, bool) {
	answers := make(chan *Answer, len(items))
	for _, item := range items {
		guard.Go(func() {
			if answer, good := ask(item); good {
				answers <- &answer
			} else {
				answers <- nil
			}
		})
	}
	for range items {
		if answer := <-answers; answer != nil {
			return *answer, true
		}
	}
	return *new(Answer), false
}
