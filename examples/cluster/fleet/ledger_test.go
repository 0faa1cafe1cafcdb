package fleet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// ledger is what the fleet has acknowledged, and so what its counters and journals must have.
type ledger struct {
	// likes are the events that add to counters. events and pages are by their ids.
	likes         []exchange
	events, pages map[string]exchange
	kills         []time.Time
	// lostLikes is how many likes the trending list lacked after the last drill.
	lostLikes int
}

// exchange is when a request was sent, and when it was answered.
type exchange struct{ sent, answered time.Time }

// nearAKill reports whether a node was killed during the exchange, or within some time after it.
func (l *ledger) nearAKill(e exchange, within time.Duration) bool {
	const dying = 100 * time.Millisecond // from the note of a kill until the node is dead
	return slices.ContainsFunc(l.kills, func(kill time.Time) bool {
		return e.sent.Before(kill.Add(dying)) && kill.Before(e.answered.Add(within))
	})
}

// likesAtRisk counts the likes of the last second before each kill.
func (l *ledger) likesAtRisk() (n int) {
	for _, like := range l.likes {
		if l.nearAKill(like, time.Second) {
			n++
		}
	}
	return n
}

// kill kills a node, and notes when.
func (t *traffic) kill(n *node) {
	t.kills = append(t.kills, time.Now())
	n.Kill()
}

// checkTrending checks that the list which every node adds to has each like once. Only a drill that kills may lose some.
func (t *traffic) checkTrending(mayLose bool) string {
	time.Sleep(time.Second) // in which the nodes write their last counts
	output, err := t.recod("", "get", "trending", "--all")
	t.must(err)
	lost := len(t.likes)
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 1 && strings.HasPrefix(words[len(words)-2], likedPrefix) {
			count, err := strconv.Atoi(words[len(words)-1])
			t.must(err)
			lost -= count
		}
	}
	if lost < t.lostLikes || lost > t.likesAtRisk() || !mayLose && lost > t.lostLikes {
		t.b.Errorf("of %d likes, the trending list lacked %d, and now lacks %d:\n%s", len(t.likes), t.lostLikes, lost, output)
	}
	newlyLost := lost - t.lostLikes
	t.lostLikes = lost
	return fmt.Sprintf("the trending list has %d of the %d likes so far; this drill lost %d", len(t.likes)-lost, len(t.likes), newlyLost)
}

// checkLiked asks Redis itself for the users' counters, which must have kept their counts and expiry in the migration.
func (t *traffic) checkLiked() string {
	client := goredis.NewClient(&goredis.Options{Addr: t.redis.Address})
	defer client.Close()
	keys, err := client.Keys(t.b.Context(), "liked_*").Result()
	t.must(err)
	lost := len(t.likes)
	for _, key := range keys {
		cell, err := native.Decode(value.NewCounterList(value.Forever, math.MaxInt32), []byte(client.Get(t.b.Context(), key).Val()))
		t.must(err)
		for _, e := range cell.List().Entries() {
			lost -= int(e.Score)
		}
		if ttl := client.TTL(t.b.Context(), key).Val(); ttl < 29*24*time.Hour {
			t.b.Errorf("%s expires in %v", key, ttl)
		}
	}
	if lost < 0 || lost > t.likesAtRisk() {
		t.b.Errorf("the users' counters lack %d of %d likes", lost, len(t.likes))
	}
	return fmt.Sprintf("%d users' counters in Redis lack %d likes; %d came in the second before a kill", len(keys), lost, t.likesAtRisk())
}

// checkJournals reads the nodes' journals as one. A kill may lose an event that is under way, and the last second's pages.
func (t *traffic) checkJournals() string {
	var folders []string
	for _, n := range t.nodes {
		folders = append(folders, n.data)
	}
	times := map[string]int{}
	for line, err := range journal.Read(folders...) {
		t.must(err)
		if line.IsPage() {
			times[line.PageID]++
		} else {
			times[line.EventID]++
		}
	}
	countLost := func(all map[string]exchange, within time.Duration) (lost int) {
		for id, e := range all {
			if times[id] == 0 && t.nearAKill(e, within) {
				lost++
			} else if times[id] != 1 {
				t.b.Fatalf("the journals have %s, of %v, %d times", id, e.answered, times[id])
			}
		}
		return lost
	}
	return fmt.Sprintf("the journals lack %d of %d events, and %d of %d pages",
		countLost(t.events, 0), len(t.events), countLost(t.pages, time.Second), len(t.pages))
}
