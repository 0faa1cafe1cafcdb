package fleet

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// The scene is a costly one, so that the same machine can offer a node more than it can serve.
const costlyScene = `
scenes:
  costly:
    timeout: 1m
    recall: [hot]
    steps: [{score: "item.score * len(item.id) + random()"}, {cap: {by: item.id}}]
`

// BenchmarkOverload offers a node with one processor multiples of its capacity, at a fixed rate.
func BenchmarkOverload(b *testing.B) {
	const span = 5 * time.Second
	s := newSite(b, 1, 1)
	s.save("costly.yaml", costlyScene)
	b.Setenv("GOMAXPROCS", "1")
	guarded, unguarded := s.startNode(), s.startNode("--max-wait", "0", "--max-requests", "1000000")
	capacity := max(guarded.capacity(), guarded.capacity(), guarded.capacity())
	fmt.Printf("capacity: %.0f requests a second\n", capacity)
	fmt.Println("| Offered | Served a second | Refused | Served: median, p99 | Refused: median, p99 |")
	for _, run := range []struct {
		node  *node
		times float64
		note  string
	}{{guarded, 0.5, ""}, {guarded, 1.5, ""}, {guarded, 3, ""}, {unguarded, 1.5, ", with no limits"}} {
		run.node.capacity() // which warms it
		began := time.Now()
		served, refused := run.node.offer(run.times*capacity, span)
		fmt.Printf("| %vx%s | %.0f | %.0f%% | %s | %s |\n", run.times, run.note, float64(len(served))/time.Since(began).Seconds(),
			100*float64(len(refused))/float64(len(served)+len(refused)), quantiles(served), quantiles(refused))
	}
}

func (n *node) costlyURL() string { return "http://" + n.public + "/v1/recommend/costly" }

// capacity returns how many requests a second it serves, when it always has a few to.
func (n *node) capacity() float64 {
	const workers, each = 3, 500
	var working sync.WaitGroup
	client, began := newClient(), time.Now()
	for range workers {
		working.Go(func() {
			for range each {
				_, _ = fetch(n.site.b.Context(), client, http.MethodGet, n.costlyURL()) // offer checks the answers
			}
		})
	}
	working.Wait()
	return workers * each / time.Since(began).Seconds()
}

// offer returns how long each answer took from when its request was due.
func (n *node) offer(perSecond float64, span time.Duration) (served, refused []time.Duration) {
	b, client := n.site.b, newClient()
	defer client.CloseIdleConnections()
	ctx, stop := context.WithTimeout(b.Context(), span)
	defer stop()
	var mu sync.Mutex
	skipped := paced(ctx, perSecond, func(_ int, due time.Time) {
		got, err := fetch(b.Context(), client, http.MethodGet, n.costlyURL())
		mu.Lock()
		defer mu.Unlock()
		switch {
		case got.status == http.StatusOK:
			served = append(served, time.Since(due))
		case got.status == http.StatusServiceUnavailable && got.retryAfter != "":
			refused = append(refused, time.Since(due))
		default:
			b.Error(got, err)
		}
	})
	if skipped > 0 {
		b.Errorf("%d requests were not sent", skipped)
	}
	return served, refused
}

func quantiles(times []time.Duration) string {
	if len(times) == 0 {
		return ""
	}
	slices.Sort(times)
	return fmt.Sprintf("%.1f, %.1f ms", 1000*times[len(times)/2].Seconds(), 1000*times[len(times)*99/100].Seconds())
}
