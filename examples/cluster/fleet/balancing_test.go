package fleet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

const (
	balancedUsers = 40_000
	// Each address is in a network of its own, since ip_hash goes by the first three bytes.
	addresses = 1000
	requests  = 120_000 // to warm the caches, and as many again to measure them
)

// visit is a request of some user, from some address.
type visit struct{ user, address int }

// zipf draws from 0 to n-1, with chances that fall as 1/rank^exponent.
func zipf(rng *rand.Rand, n int, exponent float64) func() int {
	sums := make([]float64, n)
	total := 0.0
	for i := range sums {
		total += math.Pow(float64(i+1), -exponent)
		sums[i] = total
	}
	return func() int {
		at, _ := slices.BinarySearch(sums, rng.Float64()*total)
		return at
	}
}

// visits are always the same. Some addresses have many users, as a carrier's do, and each user makes three
// requests in ten from a second one.
func visits() []visit {
	rng := rand.New(rand.NewPCG(7, 7))
	user, address := zipf(rng, balancedUsers, 0.8), zipf(rng, addresses, 0.8)
	places := make([][2]int, balancedUsers)
	for i := range places {
		places[i] = [2]int{address(), address()}
	}
	all := make([]visit, 2*requests)
	for i := range all {
		u := user()
		all[i] = (visit{u, places[u][0]})
		if rng.IntN(10) < 3 {
			all[i].address = places[u][1]
		}
	}
	return all
}

// BenchmarkBalancing sends the same visits through each of nginx's ways to choose a node. Each node's cache
// has room for about a fifth of the users' lists.
func BenchmarkBalancing(b *testing.B) {
	b.Setenv("CACHE_SIZE", "8MiB")
	s, all := newSite(b, balancedUsers, 50), visits()
	s.save("stores.yaml", s.edited("rules/stores.yaml", " {store: shared, ttl: 1h, timeout: 50ms},", "", "ttl: 10m", "ttl: 1h"))
	s.save("site.yaml", s.edited("rules/site.yaml", "    never: [history]\n", ""))
	fmt.Println("| Balancing | Local hit rate | Storage reads in 1,000 requests | Cache that is duplicates | Busiest node |")
	for _, policy := range [][2]string{{"round robin", ""}, {"`ip_hash`", "ip_hash;"}, {"hash of the user", byUser}} {
		f := s.startFleet(policy[1])
		f.visit(all[:requests])
		var before []lookups
		var storageReads float64
		for _, n := range f.nodes {
			before, storageReads = append(before, n.lookups()), storageReads-n.storageReads()
		}
		f.visit(all[requests:])
		var total lookups
		var busiest float64
		for i, n := range f.nodes {
			its := n.lookups().minus(before[i])
			total, busiest = lookups{total.hits + its.hits, total.misses + its.misses}, max(busiest, its.all())
			storageReads += n.storageReads()
		}
		fmt.Printf("| %s | %.1f%% | %.0f | %.0f%% | %.0f%% |\n",
			policy[0], total.hitRate(), 1000*storageReads/requests, 100*f.duplicatedShare(), 100*busiest/total.all())
		testservers.Group{f.nginx, f.nodes[0].Process, f.nodes[1].Process, f.nodes[2].Process}.Kill()
	}
}

func (n *node) storageReads() float64 {
	return n.metric("recod_source_reads_total", "source=personal", "tier=moving")
}

func (f *fleet) visit(all []visit) {
	const workers = 4
	clients := make([]*http.Client, addresses)
	for i := range clients {
		dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, byte(1+i/250), byte(i%250), 1)}}
		clients[i] = &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
		defer clients[i].CloseIdleConnections()
	}
	var working sync.WaitGroup
	for worker := range workers {
		working.Go(func() {
			for i := worker; i < len(all); i += workers {
				url := fmt.Sprintf("http://%s/v1/recommend/home?uid=%d", f.nginx.Address, all[i].user)
				if got, err := fetch(f.b.Context(), clients[all[i].address], http.MethodGet, url); got.status != http.StatusOK {
					f.b.Error(got, err)
					return
				}
			}
		})
	}
	working.Wait()
}

// duplicatedShare returns that of the cached bytes which another node has too, by the nodes' saved caches.
func (f *fleet) duplicatedShare() float64 {
	const header, checksum = len("recod cache\n") + 1, 4
	seen := map[string]bool{}
	var duplicated, all int
	for _, n := range f.nodes {
		n.awaitSave()
		file, err := os.ReadFile(n.cacheFile())
		f.must(err)
		rest := file[header : len(file)-checksum]
		next := func() (part string) {
			size, at := binary.Uvarint(rest)
			part, rest = string(rest[at:at+int(size)]), rest[at+int(size):]
			return part
		}
		for len(rest) > 0 {
			key, value := next(), next()
			all += len(key) + len(value)
			if seen[key] {
				duplicated += len(key) + len(value)
			}
			seen[key] = true
		}
	}
	return float64(duplicated) / float64(all)
}
