package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/examples/demo"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/hbase"
	"github.com/recod/recod/sources/memcached"
	"github.com/recod/recod/sources/redis"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// proxied is the example with a proxy before each server, which delays and counts what recod sends.
type proxied struct {
	*site
	memcached, redis, hbase *testservers.Proxied
}

// BenchmarkReads measures how well the tiers spare the stores. Run it with -benchtime 1x.
func BenchmarkReads(b *testing.B) {
	b.Chdir("../..")
	p := &proxied{
		memcached: testservers.For(b, testservers.Behind(testservers.Memcached)), redis: testservers.For(b, testservers.Behind(testservers.Redis)),
		hbase: testservers.For(b, testservers.ProxiedHBase),
	}
	b.Setenv("MEMCACHED", p.memcached.Address)
	b.Setenv("REDIS", p.redis.Address)
	b.Setenv("ZOOKEEPER", p.hbase.Address)
	p.site = newSite(b, ruleFiles[2])
	for _, c := range []struct {
		name    string
		measure func(*testing.B)
	}{{"filter", p.filter}, {"cold", p.cold}, {"warm", p.warm}, {"crowd", p.crowd}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.measure(b)
			}
		})
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// count returns the number of matches in what a server is sent from now on.
func count(server *testservers.Proxied, pattern string) *atomic.Int64 {
	matches, compiled := new(atomic.Int64), regexp.MustCompile(pattern)
	server.Tap(func(sent []byte) { matches.Add(int64(len(compiled.FindAllIndex(sent, -1)))) })
	return matches
}

// cold asks for `home` with every cache empty, and the connections open. Each millisecond that is
// added to the stores adds one to the request for each round trip on its critical path.
func (p *proxied) cold(b *testing.B) {
	s := p.with(b, "size: 256MiB", "size: 16MiB")
	rules, err := os.ReadFile(s.rules[2])
	must(b, err)
	node, reloads := s.open(b), 0
	coldRequest := func(delay time.Duration) float64 {
		s.load(b, "by_uid") // which clears it from memcached
		defer p.delay(delay)()
		return median(func(i int) time.Duration {
			reloads++ // a local cache of another size is a new one
			must(b, os.WriteFile(s.rules[2], []byte(strings.Replace(string(rules), "16MiB", fmt.Sprint(16<<20+reloads), 1)), 0o600))
			must(b, node.Reload(b.Context()))
			time.Sleep(20 * time.Millisecond) // for the collector to be done with the old one
			start := time.Now()
			if page, err := node.Recommend(b.Context(), ask("home", "uid", strconv.Itoa(1+3*i))); err != nil || page.Degraded != nil {
				b.Fatal(page, err)
			}
			return time.Since(start)
		})
	}
	at5, at15 := coldRequest(5*time.Millisecond), coldRequest(15*time.Millisecond)
	b.ReportMetric(at5, "request-ms")
	b.ReportMetric((at15-at5)/10, "round-trips")
	b.ReportMetric(p.criticalPath(b), "critical-path-ms")
}

// criticalPath is what no scheduler could beat at 5 ms: one key from each store in turn, as a cold
// `home` needs them. The account is missed in memcached and read from HBase; then come the history,
// the lists and the records.
func (p *proxied) criticalPath(b *testing.B) float64 {
	cloud := storetest.Open(b, memcached.Kind(), "servers: %q", p.memcached.Address)
	realtime := storetest.Open(b, redis.Kind(), "servers: %q", p.redis.Address)
	warehouse := storetest.Open(b, hbase.Kind(), "zookeeper: %q, table: reco", p.hbase.Address)
	defer p.delay(5 * time.Millisecond)()
	return median(func(int) time.Duration {
		start := time.Now()
		for _, s := range []store.Store{cloud, warehouse, realtime, warehouse, realtime} {
			storetest.Expect(b, s, "none", "absent")
		}
		return time.Since(start)
	})
}

func (p *proxied) delay(d time.Duration) (undo func()) {
	for _, server := range []*testservers.Proxied{p.memcached, p.redis, p.hbase} {
		server.Delay(d)
	}
	return func() { p.delay(0) }
}

// median returns that of 100 measurements, in milliseconds.
func median(measure func(i int) time.Duration) float64 {
	times := make([]time.Duration, 100)
	for i := range times {
		times[i] = measure(i)
	}
	slices.Sort(times)
	return milliseconds(times[len(times)/2])
}

// warm asks each user's `home` a second time.
func (p *proxied) warm(b *testing.B) {
	node := p.open(b)
	askAll := func() {
		for uid := 1; uid <= demo.Users; uid++ {
			wholePage(b, node, ask("home", "uid", strconv.Itoa(uid)))
		}
	}
	askAll()
	time.Sleep(100 * time.Millisecond) // for the last fills
	const anything = `(?s).+`
	toMemcached, toHBase := count(p.memcached, anything), count(p.hbase, anything)
	var histories, toRedis atomic.Int64
	history := regexp.MustCompile(`^\*2\r\n\$3\r\nget\r\n\$\d+\r\nhis_\w+\r\n$`)
	p.redis.Tap(func(sent []byte) {
		if history.Match(sent) {
			histories.Add(1)
		} else {
			toRedis.Add(1)
		}
	})
	askAll()
	b.ReportMetric(float64(histories.Load())/demo.Users, "history-calls/request")
	b.ReportMetric(float64(toMemcached.Load()+toHBase.Load()+toRedis.Load()), "other-calls")
}

// filter asks once for each of many new users, of whom a tenth have a personal list. The filter is
// built before they are loaded, and they bring it to its capacity.
func (p *proxied) filter(b *testing.B) {
	const users, every = 20_000, 10
	s := p.with(b, "capacity: 100000", fmt.Sprint("capacity: ", demo.Users+users/every))
	s.run(b, "", "bloom", "rebuild", "personalised")
	accounts, lists := strings.Builder{}, strings.Builder{}
	for i := range users {
		if i%every > 0 {
			fmt.Fprintf(&accounts, "new%d,without%[1]d\n", i)
		} else {
			fmt.Fprintf(&accounts, "new%d,with%[1]d\n", i)
			fmt.Fprintf(&lists, "with%d,v1\nwith%[1]d,v2\nwith%[1]d,v3\n", i)
		}
	}
	s.run(b, "key,value\n"+accounts.String(), "load", "by_uid", "-")
	s.run(b, "key,item\n"+lists.String(), "load", "collaborative", "-")

	node, wasted, missed := s.open(b), count(p.hbase, `(cf|mf|ml|next)_without`), 0
	for i := range users {
		page := wholePage(b, node, ask("home", "uid", fmt.Sprint("new", i)))
		if i%every == 0 && !strings.Contains(page, `"source":"collaborative"`) {
			missed++
		}
	}
	const readsPerUser = 4 * 2 // Each of four lists is looked for under the build's key, and then under its own.
	b.ReportMetric(100-100*float64(wasted.Load())/(readsPerUser*(users-users/every)), "%-reads-spared")
	b.ReportMetric(float64(missed), "users-missed")
}

// crowd lets 1,000 requests go at once, for a user whom no cache has. It does so for 20 users.
func (p *proxied) crowd(b *testing.B) {
	p.load(b, "by_passport")
	node, most := p.open(b), int64(0)
	for uid := 1; uid <= 20; uid++ {
		passport := fmt.Sprintf("user%d@example.com", uid)
		reads, start := count(p.hbase, "passport_"+passport), make(chan struct{})
		var all sync.WaitGroup
		for range 1_000 {
			all.Go(func() {
				<-start
				_, _ = node.Recommend(b.Context(), engine.Request{Scene: "home", Params: map[string]any{"passport": passport}})
			})
		}
		close(start)
		all.Wait()
		most = max(most, reads.Load())
	}
	b.ReportMetric(float64(most), "most-storage-reads")
}
