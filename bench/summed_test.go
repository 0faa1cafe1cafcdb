package bench

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/recod/recod/engine"
)

// BenchmarkSummedLists calls the engine in this process, without HTTP.
func BenchmarkSummedLists(b *testing.B) {
	s := newSite(b, os.DirFS("rules"), "summed_lists.yaml")
	s.buildMovies()
	e, err := engine.Open(engine.Options{Rules: []string{s.rules}, DataDir: s.data})
	must(b, err)
	defer e.Close()

	ctx := b.Context()
	micros, allocations := timeUsers(func(request engine.Request) {
		page, err := e.Recommend(ctx, request)
		if err != nil || len(page.Items) != 20 || len(page.Degraded) > 0 {
			b.Fatal(page, err)
		}
	})
	report(b, "the sum of 60 lists, as Go values", "", fmt.Sprintf("%.1f µs, %.0f allocations", micros, allocations), true)

	const most = 20
	var page []byte
	micros, allocations = timeUsers(func(request engine.Request) {
		page, err = e.AppendPage(ctx, page[:0], request, nil)
		if err != nil {
			b.Fatal(err)
		}
	})
	report(b, "the sum of 60 lists, as JSON", fmt.Sprintf("at most %d allocations", most),
		fmt.Sprintf("%.1f µs, %.0f allocations", micros, allocations), math.Round(allocations) <= most)
}

// timeUsers asks for every user's page in each round, after one round to warm the cache. It returns a request's mean
// time in the median round, and its mean allocations.
func timeUsers(ask func(engine.Request)) (micros, allocations float64) {
	requests := make([]engine.Request, movieUsers)
	for i := range requests {
		requests[i] = engine.Request{Scene: "for_you", Params: map[string]any{"uid": strconv.Itoa(i + 1)}}
	}
	askAll := func() {
		for _, request := range requests {
			ask(request)
		}
	}
	askAll()
	var times series
	for range *rounds {
		began := time.Now()
		askAll()
		times = append(times, time.Since(began).Seconds()*1e6/movieUsers)
	}
	return times.median(), testing.AllocsPerRun(1, askAll) / movieUsers
}
