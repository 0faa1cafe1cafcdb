package bench

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"testing"
)

var churnIDs = flag.Int("churn-ids", 20_000_000, "how many ids the catalogue goes through, after those that fill the cache")

const freshLength = 400

// freshVideos gives each user ids of their own, and each video a title of its own and a series that few share.
func freshVideos(b []byte, kind byte, n int) []byte {
	if kind == 'l' {
		return appendList(b, n*freshLength, freshLength, 10)
	}
	b = appendDigits(append(b, "\x01r\x05titlet\x18"...), n, 0x18)
	b = appendDigits(append(b, "\x06seriest\x0a"...), n/5, 0x0a)
	return appendFloat(append(b, "\x07qualityn\x08"...), float64(n%100)/100)
}

// newAndReturning takes turns between a new user and one who was new a moment ago. So each list and record is first
// served from the origin, and then from the cache.
func newAndReturning(path []byte, n int) []byte {
	user := n / 2
	if n%2 == 0 {
		user += connections // far enough ahead that the two requests do not share a read
	}
	return strconv.AppendInt(append(path, "/v1/recommend/bench?uid="...), int64(user), 10)
}

func BenchmarkChurn(b *testing.B) {
	b.Setenv("ORIGIN", startOrigin(b, freshVideos))
	daemon := newSite(b, os.DirFS("rules"), "churn.yaml").serve(newAndReturning)
	daemon.send(2 * 600_000 / freshLength)
	for _, source := range []string{"fresh", "video"} {
		if daemon.metric("recod_local_cache_evictions_total", `source="`+source+`"`) == 0 {
			b.Fatalf("%s has not filled its part of the cache", source)
		}
	}
	recordsRead := func() float64 { return daemon.reads("origin", `source="video"`) }
	idsFromCache := func() float64 { return daemon.reads("local", `source="fresh"`) * freshLength }
	recordsBefore, idsBefore, cpu, memory := recordsRead(), idsFromCache(), daemon.cpu(), memoryGauges()
	memory.watch(daemon, func() { daemon.send(2 * (*churnIDs/freshLength/stretches + 1)) })
	records, cached := recordsRead()-recordsBefore, idsFromCache()-idsBefore
	if records < float64(*churnIDs) || cached < float64(*churnIDs)/2 {
		b.Fatalf("only %.0f records were new, and only %.0f ids came from cached lists", records, cached)
	}
	progress("%.1f µs of CPU for each record", (daemon.cpu()-cpu)/records)
	daemon.profile(func() { daemon.peak() })
	memory.report(b, fmt.Sprintf("a catalogue that churns through %.0f ids, each with a record; %.0f were also served from cached lists", records, cached))
}
