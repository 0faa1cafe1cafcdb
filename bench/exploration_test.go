package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/examples"
)

var simulatedVisits = flag.Int("visits", 20_000, "how many visits the simulated site has")

// The simulated site. A user clicks a video with its click rate, divided by the square root of its position.
const (
	simulatedUsers  = 10_000
	simulatedGenres = 5
	oldVideos       = 500
	newVideos       = 50
	seenOfPage      = 10

	// Old videos have rates from half of usualRate to one and a half times it. One upload in ten is good, and most are bad.
	usualRate = 0.08
	goodRate  = 0.30
	badRate   = 0.01
)

func uploadRate(n int) float64 {
	switch n / simulatedGenres {
	case 0:
		return goodRate
	case 1, 2:
		return usualRate
	}
	return badRate
}

// leaveOutUploads takes the new uploads out of the video example's home.
func (s *site) leaveOutUploads() {
	s.edit("scenes.yaml", "- uploads ", "# ")
	s.edit("scenes.yaml", ", uploads: 1}", "}")
	s.edit("scenes.yaml", "- use: trial", "#")
	s.edit("scenes.yaml", "- cap: {by: item.status", "#")
	s.edit("scenes.yaml", "- sort: item.status", "#")
}

// pickUploadsAtRandom keeps the uploads' share of the page, and ignores their counts.
func (s *site) pickUploadsAtRandom() {
	s.edit("sources.yaml", "> usual_rate", ">= 0")
	s.edit("scenes.yaml", "item.clicks >= 10", "false")
	s.edit("scenes.yaml", "(1 + item.clicks) / (2 + item.clicks + item.skips)", "random()")
}

// simulation is a daemon with the video example's rules, and visitors whose click rates are known.
type simulation struct {
	*server
	rng   *rand.Rand
	rates map[string]float64

	clicks int
	// shown counts the impressions of each video, in each half of the visits.
	shown [2]map[string]int
	// atTop counts the pages of the second half that have had each video in their first two places. A page has up to two hits.
	atTop map[string]int
}

// newSimulation builds the lists from a log of old videos, starts the daemon, and only then adds the uploads.
func newSimulation(b *testing.B, change func(*site)) *simulation {
	sim := &simulation{rng: rand.New(rand.NewPCG(1, 2)), rates: map[string]float64{}, shown: [2]map[string]int{{}, {}}, atTop: map[string]int{}}
	s := newSite(b, examples.Video(), "s*.yaml")
	s.edit("scenes.yaml", "timeout: 200ms", "timeout: 5s")
	change(s)
	saved := func(lines []string) string {
		path := filepath.Join(b.TempDir(), "data.csv")
		must(b, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
		return path
	}
	catalogue := []string{"key,title,genre,published,regions"}
	for n := range oldVideos {
		catalogue = append(catalogue, fmt.Sprintf("v%d,Film %[1]d,g%d,2020-01-01,cn", n, n%simulatedGenres))
		sim.rates[fmt.Sprint("v", n)] = usualRate * (0.5 + sim.rng.Float64())
	}
	accounts, log := []string{"key,value"}, []string{"user,item,time"}
	for user := range simulatedUsers {
		accounts = append(accounts, fmt.Sprintf("%d,u%[1]d", user))
		for range 8 {
			video := sim.rng.IntN(oldVideos/simulatedGenres)*simulatedGenres + user%simulatedGenres
			log = append(log, fmt.Sprintf("u%d,v%d,%d", user, video, time.Now().Unix()-sim.rng.Int64N(30*86400)))
		}
	}
	s.run("load", "video", saved(catalogue))
	s.run("load", "by_uid", saved(accounts))
	s.run("load", "takedown", saved([]string{"item", "gone"}))
	s.run("build", saved(log))
	s.run("bloom", "rebuild", "personalised")

	sim.server = s.serve(nil)
	for n := range newVideos {
		record := fmt.Sprintf(`{"title": "Clip", "genre": "g%d", "published": %q, "regions": ["cn"]}`, n%simulatedGenres, time.Now().Format(time.RFC3339))
		sim.send(http.MethodPut, sim.admin, fmt.Sprint("/v1/sources/video/new", n), record)
		sim.rates[fmt.Sprint("new", n)] = uploadRate(n)
	}
	return sim
}

func (sim *simulation) send(method, address, path, body string) {
	request, err := http.NewRequestWithContext(sim.t.Context(), method, "http://"+address+path, strings.NewReader(body))
	must(sim.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(sim.t, err)
	must(sim.t, response.Body.Close())
	if response.StatusCode >= http.StatusMultipleChoices {
		sim.t.Fatalf("%s: %s", path, response.Status)
	}
}

func (sim *simulation) visit(n int) {
	user := sim.rng.IntN(simulatedUsers)
	var page struct{ Items []struct{ ID string } }
	must(sim.t, json.Unmarshal(sim.get(sim.public, fmt.Sprintf("/v1/recommend/home?uid=%d&limit=%d&seed=%d", user, seenOfPage, n+1)), &page))
	half := 2 * n / *simulatedVisits
	var ids []string
	for _, item := range page.Items {
		ids = append(ids, item.ID)
		sim.shown[half][item.ID]++
	}
	for _, id := range ids[:2] {
		sim.atTop[id] += half
	}
	sim.send(http.MethodPost, sim.public, fmt.Sprintf("/v1/events/shown?uid=%d&items=%s", user, strings.Join(ids, ",")), "")
	for position, id := range ids {
		if sim.rng.Float64() < sim.rates[id]/math.Sqrt(float64(position+1)) {
			sim.clicks++
			sim.send(http.MethodPost, sim.public, fmt.Sprintf("/v1/events/watch?uid=%d&item=%s", user, id), "")
		}
	}
}

func simulate(b *testing.B, change func(*site)) *simulation {
	sim := newSimulation(b, change)
	for n := range *simulatedVisits {
		sim.visit(n)
	}
	return sim
}

// ofUploads returns a figure for each upload that has a click rate.
func ofUploads(rate float64, figure func(id string) float64) (figures series) {
	for n := range newVideos {
		if uploadRate(n) == rate {
			figures = append(figures, figure(fmt.Sprint("new", n)))
		}
	}
	return figures
}

// badImpressions returns the impressions of each bad upload in a half of the visits.
func (sim *simulation) badImpressions(half int) series {
	return ofUploads(badRate, func(id string) float64 { return float64(sim.shown[half][id]) })
}

func BenchmarkExploration(b *testing.B) {
	thompson := simulate(b, func(*site) {})
	none := simulate(b, (*site).leaveOutUploads)
	random := simulate(b, (*site).pickUploadsAtRandom)

	report(b, "clicks with Thompson sampling, with no exploration, and with a fixed random share", "the first is the most",
		fmt.Sprintf("%d, %d and %d", thompson.clicks, none.clicks, random.clicks), thompson.clicks > max(none.clicks, random.clicks))

	leading := slices.Min(ofUploads(goodRate, func(id string) float64 { return float64(thompson.atTop[id]) / float64(thompson.shown[1][id]) }))
	fewest := slices.Min(ofUploads(goodRate, func(id string) float64 { return float64(thompson.shown[1][id]) }))
	report(b, "the share of a good upload's impressions that are in the first two places, in the second half", "over 90% for each",
		fmt.Sprintf("at least %.0f%%, of at least %.0f impressions", 100*leading, fewest), leading > 0.9)

	early, late := thompson.badImpressions(0), thompson.badImpressions(1)
	report(b, "the impressions of a bad upload, in the first half and in the second", "the second has under half as many",
		fmt.Sprintf("a median of %.0f and %.0f, and at most %.0f and %.0f; with a random share, a median of %.0f and %.0f",
			early.median(), late.median(), slices.Max(early), slices.Max(late), random.badImpressions(0).median(), random.badImpressions(1).median()),
		late.median() < early.median()/2)
}
