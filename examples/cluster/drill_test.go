package main

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

const (
	drillTimeout = 200 * time.Millisecond
	mostWaiting  = 200
)

// tally is what a drill saw.
type tally struct {
	Whole, Degraded, Refused, Late int
	Slowest, SlowestRecovery       time.Duration
	// These are counted with the node idle: before the first failure, and after the last.
	Goroutines, Descriptors [2]int
}

// drill freezes, kills and restarts each store under load. It fails if a blocked video is served,
// the node does not recover, or it leaves anything behind. Requests are an interval apart, whether or not
// earlier ones have been answered.
func (c *cluster) drill(t testing.TB, interval time.Duration) tally {
	others, descriptors := goleak.IgnoreCurrent(), openDescriptors()
	// With its own ttls the example would soon have everything in memory, and not notice.
	node := c.with(t, `local, ttl: \w+`, "local, ttl: 500ms").open(t)
	l := &load{t: t, cluster: c, node: node, blocked: c.blocked(t)}
	c.awaitRecovery(t, node)
	l.Goroutines[0], l.Descriptors[0] = runtime.NumGoroutine(), openDescriptors()

	stop := l.start(interval)
	defer stop()
	recovers := func() {
		start := time.Now()
		c.awaitRecovery(t, node)
		l.note(func() { l.SlowestRecovery = max(l.SlowestRecovery, time.Since(start)) })
	}
	for _, name := range []string{"MEMCACHED", "REDIS", "ZOOKEEPER"} {
		server := c.servers[name]
		server.Freeze()
		time.Sleep(4 * time.Second) // long enough for calls to time out and breakers to open
		server.Thaw()
		recovers()
		server.Kill()
		time.Sleep(2 * time.Second)
		must(t, server.Restart())
		if name == "MEMCACHED" { // which is the only storage of these, and has forgotten them
			c.build(t, "hot", "hot_groups", "similar_live")
		}
		recovers()
	}
	stop()
	if l.Whole == 0 || l.Degraded == 0 || l.Refused == 0 {
		t.Errorf("the failures went unnoticed: %+v", l.tally)
	}

	testservers.Eventually(t, "the node has no more goroutines than it had", func() bool { return runtime.NumGoroutine() <= l.Goroutines[0] })
	l.Goroutines[1], l.Descriptors[1] = runtime.NumGoroutine(), openDescriptors()
	must(t, node.Close())
	testservers.Eventually(t, "the node has left nothing behind", func() bool {
		return goleak.Find(others, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait")) == nil && openDescriptors() <= descriptors
	})
	return l.tally
}

func openDescriptors() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}

// awaitRecovery returns once a run of requests, too varied to be all cached, gives the right pages.
func (c *cluster) awaitRecovery(t testing.TB, node *engine.Engine) {
	testservers.Eventually(t, "the node recovers", func() bool {
		for range 20 {
			i := rand.IntN(len(c.requests))
			page, err := node.Recommend(t.Context(), c.requests[i])
			if err != nil || page.Degraded != nil {
				return false
			}
			if items, _ := json.Marshal(page.Items); string(items) != c.pages[i] {
				return false
			}
		}
		return true
	})
}

// blocked returns a function that tells, from the loaded files, whether a request must not get a video.
func (c *cluster) blocked(t testing.TB) func(request engine.Request, id string) bool {
	pairs := map[[2]any]bool{}
	for _, row := range append(c.rows(t, "history"), c.rows(t, "dirty_videos")...) {
		pairs[[2]any{row[0], row[1]}] = true
	}
	for _, row := range c.rows(t, "takedown") {
		pairs[[2]any{"anyone", row[0]}] = true
	}
	return func(request engine.Request, id string) bool {
		uid, _ := request.Params["uid"].(string)
		return pairs[[2]any{"u" + uid, id}] || pairs[[2]any{request.Params["vid"], id}] || pairs[[2]any{"anyone", id}]
	}
}

// load is a steady stream of requests.
type load struct {
	t       testing.TB
	cluster *cluster
	node    *engine.Engine
	blocked func(engine.Request, string) bool

	mu sync.Mutex
	tally
}

func (l *load) note(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *load) start(interval time.Duration) (stop func()) {
	ctx, cancel := context.WithTimeout(l.t.Context(), 10*time.Minute)
	var all sync.WaitGroup
	all.Go(func() {
		rng, ticks, waiting := rand.New(rand.NewPCG(1, 1)), time.Tick(interval), make(chan struct{}, mostWaiting)
		for ; ctx.Err() == nil; <-ticks {
			request := l.cluster.requests[rng.IntN(len(l.cluster.requests))]
			waiting <- struct{}{}
			all.Go(func() {
				l.ask(request)
				<-waiting
			})
		}
	})
	return func() {
		cancel()
		all.Wait()
	}
}

func (l *load) ask(request engine.Request) {
	start := time.Now()
	page, err := l.node.Recommend(context.Background(), request)
	took := time.Since(start)
	l.note(func() {
		l.Slowest = max(l.Slowest, took)
		if took > drillTimeout {
			l.Late++
		}
		switch {
		case errors.Is(err, engine.ErrUnavailable):
			l.Refused++
		case err != nil:
			l.t.Error(err)
		case page.Degraded != nil:
			l.Degraded++
		default:
			l.Whole++
		}
	})
	for i := 0; err == nil && i < len(page.Items); i++ {
		if id := page.Items[i].ID; l.blocked(request, id) {
			l.t.Errorf("%s was served for %v, with %v degraded", id, request.Params, page.Degraded)
		}
	}
}

// BenchmarkOutages is the drill, which here also holds each request to its timeout.
func BenchmarkOutages(b *testing.B) {
	c := newCluster(b)
	for b.Loop() {
		saw := c.drill(b, 4*time.Millisecond)
		b.ReportMetric(float64(saw.Whole+saw.Degraded+saw.Refused), "requests")
		b.ReportMetric(float64(saw.Late), "late")
		b.ReportMetric(milliseconds(saw.Slowest), "slowest-ms")
		b.ReportMetric(milliseconds(saw.SlowestRecovery), "slowest-recovery-ms")
		b.Logf("%+v", saw)
		if saw.Late > 0 {
			b.Errorf("%d requests took longer than their timeout", saw.Late)
		}
	}
}
