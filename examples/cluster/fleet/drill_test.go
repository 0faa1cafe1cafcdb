package fleet

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/testservers"
)

// drillUsers are so many that a node which starts cold is still missing most of them after five seconds.
const drillUsers = 9000

// BenchmarkDrill fails unless the fleet comes through each drill.
func BenchmarkDrill(b *testing.B) {
	s := newSite(b, drillUsers, 20)
	told := s.startAlertmanager()
	t := newTraffic(s.startFleet(byUser))
	for user := range drillUsers {
		t.read(user)
	}
	for _, drill := range []struct {
		name string
		run  func() (counts string)
	}{
		{"freeze a store, then thaw it", func() string { return t.freezeAStore(told) }},
		{"kill -9 a node, then restart it", t.killANode},
		{"migrate memcached to Redis", t.migrate},
		{"100 rule reloads", t.reload},
	} {
		kills := len(t.kills)
		fmt.Printf("%s\n  %s\n", drill.name, drill.run())
		fmt.Printf("  %s\n", t.checkTrending(len(t.kills) > kills))
	}
	fmt.Printf("in the end\n  %s\n  %s\n", t.checkLiked(), t.checkJournals())
}

// notifications are those that Alertmanager has sent, as "STATUS ALARM STORE".
type notifications struct {
	mu  sync.Mutex
	all []string
}

func (n *notifications) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var group struct {
		Status      string
		GroupLabels map[string]string
	}
	_ = json.NewDecoder(r.Body).Decode(&group) // or else the drill misses it
	n.mu.Lock()
	defer n.mu.Unlock()
	n.all = append(n.all, group.Status+" "+group.GroupLabels["alertname"]+" "+group.GroupLabels["store"])
}

// changes leaves out those that only add or drop a node.
func (n *notifications) changes() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Compact(slices.Clone(n.all))
}

func (s *site) startAlertmanager() *notifications {
	told := &notifications{}
	receiver := httptest.NewServer(told)
	s.b.Cleanup(receiver.Close)
	config := s.edited("../monitoring/alertmanager.yml", "http://127.0.0.1:5001/", receiver.URL)
	config = regexp.MustCompile(`(group_wait|group_interval): \w+`).ReplaceAllString(config, "$1: 1s")
	alertmanager := testservers.For(s.b, func(dir string) (*testservers.Process, error) { return testservers.Alertmanager(dir, config) })
	s.b.Setenv("ALERTMANAGER", "http://"+alertmanager.Address+"/api/v2/alerts")
	return told
}

func (t *traffic) freezeAStore(told *notifications) string {
	want := []string{"firing RecodStoreFailing shared", "resolved RecodStoreFailing shared"}
	await := func(notification string) time.Duration {
		began := time.Now()
		testservers.Eventually(t.b, "Alertmanager says "+notification, func() bool { return slices.Contains(told.changes(), notification) })
		return time.Since(began).Round(100 * time.Millisecond)
	}
	var toFire, toResolve time.Duration
	counts := t.during(func() {
		t.shared.Freeze()
		toFire = await(want[0])
		time.Sleep(5 * time.Second) // in which a breaker opens and closes several times
		t.shared.Thaw()
		toResolve = await(want[1])
		time.Sleep(3 * time.Second)
	})
	var fired, resolved []int
	for _, n := range t.nodes {
		fired, resolved = append(fired, strings.Count(n.Log(), "alarm firing")), append(resolved, strings.Count(n.Log(), "alarm resolved"))
	}
	if once := []int{1, 1, 1}; !slices.Equal(told.changes(), want) || !slices.Equal(fired, once) || !slices.Equal(resolved, once) {
		t.b.Errorf("one alarm was to fire and resolve; the first node's log:\n%s", t.nodes[0].Log())
	}
	return fmt.Sprintf("%s\n  Alertmanager sent %q, %v after the freeze and %v after the thaw; the nodes logged %v fired and %v resolved",
		counts, told.changes(), toFire, toResolve, fired, resolved)
}

// killANode also restarts it without its file, to show that the file is what makes the difference.
func (t *traffic) killANode() string {
	const window = 5 * time.Second
	var before, warm, cold lookups
	restart := func(n *node, meanwhile func()) lookups {
		t.kill(n)
		meanwhile()
		t.must(n.Restart())
		time.Sleep(window)
		return n.lookups()
	}
	counts := t.during(func() {
		n := t.nodes[0]
		n.awaitSave()
		start := n.lookups()
		time.Sleep(window)
		before = n.lookups().minus(start)
		warm = restart(n, func() { time.Sleep(3 * time.Second) })
		cold = restart(n, func() { t.must(os.Remove(n.cacheFile())) })
	})
	if enough := 0.9 * before.hitRate(); warm.all() < 100 || warm.hitRate() < enough || cold.hitRate() >= enough {
		t.b.Errorf("the lookups were %+v before, %+v with the file and %+v without", before, warm, cold)
	}
	return fmt.Sprintf("%s\n  local hit rate: %.1f%% before; %.1f%% of %.0f in the %v after ready; %.1f%% without the saved cache",
		counts, before.hitRate(), warm.hitRate(), warm.all(), window, cold.hitRate())
}

func (t *traffic) migrate() string {
	run := func(actions ...string) {
		for _, action := range actions {
			output, err := t.recod("", "migrate", "moving", action)
			t.must(err)
			if !strings.Contains(output, "3 of 3 have acknowledged") {
				t.b.Errorf("after %s:\n%s", action, output)
			}
			time.Sleep(time.Second)
		}
	}
	awaitAll := func(metric string, want float64) {
		testservers.Eventually(t.b, fmt.Sprint(metric, " is ", want), func() bool {
			time.Sleep(100 * time.Millisecond)
			return !slices.ContainsFunc(t.nodes, func(n *node) bool { return n.metric(metric) != want })
		})
	}
	counts := t.during(func() {
		testservers.Eventually(t.b, "the killed nodes are dropped", func() bool {
			output, _ := t.recod("", "migrate", "moving")
			return strings.Contains(output, "3 of 3")
		})
		run("advance", "copy", "verify", "advance")
		run("rollback", "rollback") // after which the new store misses events, and has to be brought up to date
		run("advance")
		t.zooKeeper.Kill()
		awaitAll("recod_zookeeper_connected", 0)
		time.Sleep(3 * time.Second)
		t.must(t.zooKeeper.Restart())
		awaitAll("recod_zookeeper_connected", 1)
		run("copy", "verify", "advance", "advance")
		awaitAll("recod_migration_phase", 4)
		t.memcached.Kill()
		time.Sleep(2 * time.Second)
	})
	acknowledged, lost := t.checkHistories()
	if lost > 0 {
		t.b.Errorf("Redis lacks %d watches", lost)
	}
	return fmt.Sprintf("%s\n  of %d events acknowledged so far and %d watches loaded, Redis lacks %d", counts, acknowledged, drillUsers, lost)
}

// checkHistories asks Redis itself. An id is plain text in the native format.
func (t *traffic) checkHistories() (acknowledged, lost int) {
	client := goredis.NewClient(&goredis.Options{Addr: t.redis.Address})
	defer client.Close()
	for user := range drillUsers {
		history := client.Get(t.b.Context(), fmt.Sprint("his_", user)).Val()
		acknowledged += len(t.watched[user])
		for _, item := range append(t.watched[user], firstWatch) {
			if !strings.Contains(history, item) {
				lost++
			}
		}
	}
	return acknowledged, lost
}

// footprint is what a node holds on to.
type footprint struct{ heapMiB, goroutines float64 }

// footprint takes the least of a few readings, since requests come and go.
func (n *node) footprint() footprint {
	least := footprint{testservers.LiveHeapMiB(n.site.b, n.get), math.Inf(1)}
	for range 5 {
		least.goroutines = min(least.goroutines, n.metric("go_goroutines"))
	}
	return least
}

// steadyGrowth returns the median growth from one reading to the next. A leak shows in every interval.
// A pool of connections, which any stall can fill, grows in one.
func steadyGrowth(readings []footprint) footprint {
	var heap, goroutines []float64
	for i, later := range readings[1:] {
		heap = append(heap, later.heapMiB-readings[i].heapMiB)
		goroutines = append(goroutines, later.goroutines-readings[i].goroutines)
	}
	slices.Sort(heap)
	slices.Sort(goroutines)
	return footprint{heap[len(heap)/2], goroutines[len(goroutines)/2]}
}

func (t *traffic) reload() string {
	const reloads, perReading = 100, 10
	// Nine of every ten reloads succeed, so these catch a leak of one goroutine, or of 25 KiB, in each.
	allowed := footprint{heapMiB: 0.2, goroutines: 4}
	readings := make([][]footprint, len(t.nodes))
	var refused float64
	counts := t.during(func() {
		for i := 1; i <= reloads; i++ {
			// Each gives a source another key, and so a new part of the cache.
			text := t.edited("rules/site.yaml", "weight: 2", fmt.Sprint("weight: ", 2+i),
				"sources:", fmt.Sprintf("sources:\n  extra: {type: list, key: extra%d, tiers: cached}", i), "take: 50}", "take: 50}, extra")
			if i%10 == 5 {
				text = strings.Replace(text, "never: [history]", "never: [histroy]", 1)
			}
			t.save("site.yaml", text)
			for node, n := range t.nodes {
				testservers.Eventually(t.b, "the node reloads", func() bool {
					time.Sleep(20 * time.Millisecond)
					return n.metric("recod_reloads_total") >= float64(i)
				})
				if i%perReading == 0 {
					readings[node] = append(readings[node], n.footprint())
				}
			}
		}
	})
	for i, n := range t.nodes {
		refused += n.metric("recod_reloads_total", "result=failed")
		growth := steadyGrowth(readings[i])
		if growth.heapMiB > allowed.heapMiB || growth.goroutines > allowed.goroutines {
			t.b.Errorf("a node keeps growing: %+v", readings[i])
		}
		first := readings[i][0]
		last := readings[i][len(readings[i])-1]
		counts += fmt.Sprintf("\n  node %d, from reload %d to %d: heap %.1f to %.1f MiB, goroutines %.0f to %.0f; median growth %.2f MiB",
			i+1, perReading, reloads, first.heapMiB, last.heapMiB, first.goroutines, last.goroutines, growth.heapMiB)
	}
	if refused != 3*reloads/10 {
		t.b.Errorf("the nodes refused %v reloads", refused)
	}
	return fmt.Sprintf("%s\n  each node refused %.0f", counts, refused/3)
}
