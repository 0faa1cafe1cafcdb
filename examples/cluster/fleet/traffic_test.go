package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// paced calls do at a fixed rate, whether or not earlier calls have returned, until ctx ends. It returns once
// they all have, with how many it left out because too many were under way.
func paced(ctx context.Context, perSecond float64, do func(i int, due time.Time)) (skipped int) {
	var calls sync.WaitGroup
	defer calls.Wait()
	slots, began := make(chan struct{}, 4000), time.Now()
	for i := 0; ctx.Err() == nil; i++ {
		due := began.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))
		time.Sleep(time.Until(due))
		select {
		case slots <- struct{}{}:
			calls.Go(func() {
				do(i, due)
				<-slots
			})
		default:
			skipped++
		}
	}
	return skipped
}

func newClient() *http.Client {
	return &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 4000}}
}

// traffic is steady reads and events through nginx. Its client never tries again.
type traffic struct {
	*fleet
	client *http.Client

	mu sync.Mutex
	tally
	watched map[int][]string // by user, the events that were acknowledged
	ledger
}

func newTraffic(f *fleet) *traffic {
	t := &traffic{fleet: f, client: newClient(), watched: map[int][]string{}}
	t.ledger = ledger{events: map[string]exchange{}, pages: map[string]exchange{}}
	return t
}

type tally struct {
	reads, sends, failed int
	firstFailure         string
}

const (
	perSecond   = 600
	longestTime = 10 * time.Minute
)

// during runs a drill under traffic, and returns its counts. Any failed request fails the drill.
func (t *traffic) during(drill func()) string {
	t.tally = tally{}
	ctx, stop := context.WithTimeout(t.b.Context(), longestTime)
	skipped := make(chan int)
	go func() { skipped <- paced(ctx, perSecond, func(i int, _ time.Time) { t.send(i) }) }()
	func() {
		// Failed requests often explain why a drill stopped early, so they are reported then too.
		defer func() {
			stop()
			skips := <-skipped
			t.failed += skips
			if t.failed > 0 || t.reads == 0 || t.sends == 0 {
				t.b.Errorf("%d requests failed, of %d; the first: %s", t.failed, t.reads+t.sends, t.firstFailure)
			}
		}()
		drill()
	}()
	return fmt.Sprintf("%d reads, %d events, %d failed", t.reads, t.sends, t.failed)
}

// send makes one request in six a watch, one in six a like, and one in twenty the read of a new user. Half the watches
// are of a few users, so that writes race.
func (t *traffic) send(i int) {
	user := rand.N(drillUsers)
	switch {
	case i%12 == 0:
		t.watch(user % 200)
	case i%6 == 0:
		t.watch(user)
	case i%6 == 2:
		t.like(user)
	case i%20 == 1:
		t.read(drillUsers + rand.N(1<<40))
	default:
		t.read(user)
	}
}

func (t *traffic) read(user int) {
	sent := time.Now()
	got, err := fetch(t.b.Context(), t.client, http.MethodGet, fmt.Sprintf("http://%s/v1/recommend/home?uid=%d", t.nginx.Address, user))
	var page struct {
		ID       string
		Items    []struct{}
		Degraded any
	}
	whole := got.status == http.StatusOK && json.Unmarshal([]byte(got.body), &page) == nil && len(page.Items) == 10 && page.Degraded == nil
	t.note(&t.reads, whole, got, err)
	if whole {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.pages[page.ID] = exchange{sent, time.Now()}
	}
}

func (t *traffic) watch(user int) {
	item := fmt.Sprintf("w%016x", rand.Uint64())
	t.sendEvent("watch", user, item, func(exchange) { t.watched[user] = append(t.watched[user], item) })
}

// likedPrefix starts the ids of the few videos that users like.
const likedPrefix = "liked"

func (t *traffic) like(user int) {
	t.sendEvent("like", user, fmt.Sprint(likedPrefix, rand.N(50)), func(e exchange) { t.likes = append(t.likes, e) })
}

// sendEvent sends an event with an id of its own. If the event is acknowledged, it calls record while it holds t.mu.
func (t *traffic) sendEvent(name string, user int, item string, record func(exchange)) {
	id := fmt.Sprintf("e%016x", rand.Uint64())
	url := fmt.Sprintf("http://%s/v1/events/%s?uid=%d&item=%s&event_id=%s", t.nginx.Address, name, user, item, id)
	sent := time.Now()
	got, err := fetch(t.b.Context(), t.client, http.MethodPost, url)
	t.note(&t.sends, got.status == http.StatusNoContent, got, err)
	if got.status == http.StatusNoContent {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.events[id] = exchange{sent, time.Now()}
		record(t.events[id])
	}
}

func (t *traffic) note(count *int, well bool, got answer, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	*count++
	if !well || err != nil {
		t.failed++
		t.firstFailure = cmp.Or(t.firstFailure, fmt.Sprintf("%d %.300s %v", got.status, got.body, err))
	}
}
