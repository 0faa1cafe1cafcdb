package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// trendingNode is a daemon that takes watches. Each watch adds to one of the videos that all the nodes add to, and also to
// an id of the node's own in the same list, which tells how many of the node's watches storage has.
type trendingNode struct {
	*server
	id string

	mu           sync.Mutex
	acknowledged []time.Time
	unanswered   int
}

// watch sends watches on one connection, until done is set or the daemon no longer answers.
func (n *trendingNode) watch(c *client, done *atomic.Bool) {
	const videos = 200
	defer c.Close()
	for !done.Load() {
		err := c.post("/v1/events/watch", fmt.Appendf(nil, `{"items":["v%d",%q]}`, rand.N(videos), n.id))
		n.mu.Lock()
		if err == nil {
			n.acknowledged = append(n.acknowledged, time.Now())
		} else {
			n.unanswered++
		}
		n.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// BenchmarkTrending has three nodes add to one list in Redis as fast as they can. One is stopped, and then one is killed.
func BenchmarkTrending(b *testing.B) {
	const connectionsPerNode, pause = 4, 3 * time.Second
	s := onRedis(b)
	var nodes []*trendingNode
	for _, id := range []string{"running", "stopped", "killed"} {
		s.data = b.TempDir()
		nodes = append(nodes, &trendingNode{server: s.serve(nil), id: id})
	}
	running, stopped, killed := nodes[0], nodes[1], nodes[2]
	var senders sync.WaitGroup
	var done atomic.Bool
	for _, n := range slices.Repeat(nodes, connectionsPerNode) {
		c := n.connect()
		senders.Go(func() { n.watch(c, &done) })
	}
	time.Sleep(pause)
	stopped.process.Stop()
	time.Sleep(pause + rand.N(time.Second)) // The kill can come at any point between two writes of the sums.
	killedAt := time.Now()
	killed.process.Kill()
	time.Sleep(pause)
	done.Store(true)
	senders.Wait()
	running.process.Stop()

	counts := countsIn(s.stored(countList, []string{"trending"})[0])
	all, watches := 0, 0
	for _, count := range counts {
		all += count
	}
	for _, n := range nodes {
		watches += counts[n.id]
		progress("the %s node acknowledged %d watches and left %d unanswered; storage has %d", n.id, len(n.acknowledged), n.unanswered, counts[n.id])
	}
	exact := all == 2*watches && running.unanswered == 0 &&
		counts[running.id] == len(running.acknowledged) && counts[stopped.id] == len(stopped.acknowledged) &&
		counts[killed.id] <= len(killed.acknowledged)+killed.unanswered
	lost := killed.acknowledged[min(counts[killed.id], len(killed.acknowledged)):]
	var span time.Duration
	if len(lost) > 0 {
		span = killedAt.Sub(lost[0])
	}
	figure := fmt.Sprintf("storage has %d watches, and lacks the %d of the killed node's last %.2f s", watches, len(lost), span.Seconds())
	if !exact {
		figure += ", but its counts are wrong"
	}
	report(b, "three nodes add to one list; one is stopped, and one is killed", "exact, but for the killed node's last second",
		figure, exact && span <= time.Second)
}
