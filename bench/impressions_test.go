package bench

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

var impressionUsers = flag.Int("impression-users", 50_000, "how many users are shown pages; there are as many items")

const (
	pageLength   = 20
	pagesPerUser = 5
)

// shownPage is one event: the items that a user was shown.
type shownPage struct {
	user  int
	items [pageLength]int32
}

// shownPages returns the same pages every time. A tenth of the users get half of the pages, and a tenth of the items
// nearly half of the impressions.
func shownPages(users int) []shownPage {
	rng := rand.New(rand.NewPCG(3, 3))
	pages := make([]shownPage, users*pagesPerUser)
	for i := range pages {
		p := &pages[i]
		p.user = rng.IntN(users / 10)
		if rng.IntN(2) == 0 {
			p.user = users/10 + rng.IntN(users-users/10)
		}
		for at := 0; at < pageLength; {
			p.items[at] = int32(float64(users) * math.Pow(rng.Float64(), 3))
			if !slices.Contains(p.items[:at], p.items[at]) {
				at++
			}
		}
	}
	return pages
}

func (p *shownPage) appendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"uid":"`...), int64(p.user), 10)
	b = append(b, `","items":[`...)
	for _, item := range p.items {
		b = append(strconv.AppendInt(append(b, `"v`...), int64(item), 10), `",`...)
	}
	return append(b[:len(b)-1], "]}"...)
}

// impressionRun is what it took to get some impressions into storage.
type impressionRun struct {
	impressions         int
	seconds, cpuSeconds float64
	peakBytes           float64
}

// sendImpressions posts the pages of so many users, and stops the daemon. The time runs until the daemon has ended, so
// that every impression is in storage. It then checks every count.
func sendImpressions(s *counterSite, users int) impressionRun {
	pages := shownPages(users)
	daemon := s.serve(nil, "--create")
	var taken atomic.Int64
	began := time.Now()
	wait := daemon.onConnections(connections, func(c *client) error {
		var body []byte
		for n := int(taken.Add(1)); n <= len(pages); n = int(taken.Add(1)) {
			body = pages[n-1].appendJSON(body[:0])
			if err := c.post("/v1/events/shown", body); err != nil {
				return err
			}
		}
		return nil
	})
	daemon.profile(func() {}) // of the start of the load, which is already running
	daemon.check(wait())
	run := impressionRun{impressions: len(pages) * pageLength, cpuSeconds: daemon.cpu() / 1e6, peakBytes: daemon.memory("VmHWM")}
	daemon.process.Stop()
	run.seconds = time.Since(began).Seconds()
	checkImpressions(s, pages, users)
	progress("%d impressions in %.1f s, with %.1f s of the daemon's CPU time and %.0f MiB", run.impressions, run.seconds, run.cpuSeconds, run.peakBytes/mib)
	return run
}

// checkImpressions fails unless storage has exactly the counts of the pages, for each user and for each item.
func checkImpressions(s *counterSite, pages []shownPage, users int) {
	byUser := make([][]int32, users)
	byItem := make([]int, users)
	for _, p := range pages {
		byUser[p.user] = append(byUser[p.user], p.items[:]...)
		for _, item := range p.items {
			byItem[item]++
		}
	}
	for user, list := range s.stored(countList, numbered("shown_", users)) {
		want := map[string]int{}
		for _, item := range byUser[user] {
			want[fmt.Sprint("v", item)]++
		}
		if got := countsIn(list); !maps.Equal(got, want) {
			s.t.Fatalf("user %d has the counts %v, want %v", user, got, want)
		}
	}
	for item, record := range s.stored(countField, numbered("stats_v", users)) {
		if got := record.Field(0).Num; int(math.Round(got)) != byItem[item] {
			s.t.Fatalf("item %d has the count %v, want %d", item, got, byItem[item])
		}
	}
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

func BenchmarkImpressions(b *testing.B) {
	for _, storage := range []struct {
		name string
		open func(testing.TB) *counterSite
	}{{"embedded", onEmbedded}, {"Redis", onRedis}} {
		b.Run(storage.name, func(b *testing.B) {
			small := sendImpressions(storage.open(b), *impressionUsers/10)
			large := sendImpressions(storage.open(b), *impressionUsers)
			rate := float64(large.impressions) / large.seconds
			report(b, fmt.Sprintf("impressions a second, of %d users and items, into %s storage", *impressionUsers, storage.name),
				"100000", fmt.Sprintf("%.0f, all exact", rate), rate >= 100_000)
			times, memory := large.seconds/small.seconds, large.peakBytes/small.peakBytes
			report(b, "10 times the impressions, users and items, into "+storage.name+" storage", "10 times the time and memory",
				fmt.Sprintf("%.1f times the time (%.1f s against %.1f s), %.1f times the memory (%.0f MiB against %.0f MiB)",
					times, large.seconds, small.seconds, memory, large.peakBytes/mib, small.peakBytes/mib), max(times, memory) <= 10)
		})
	}
}
