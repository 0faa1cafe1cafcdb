package drill

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
)

const crowdSize = 64

// noAnswerError is the error of a client that got no HTTP response.
type noAnswerError struct{ error }

// crowdResult is what became of the clients of a crowd.
type crowdResult struct {
	whole, refused int
	slowest        time.Duration
}

// fromCrowd makes a request from many clients at once, if the site has them, and then returns the outcome of one more.
// Each client must be answered: as that last one is, or with a degraded page, or with 503.
func (s *site) fromCrowd(d *daemon, try func(client int) error) error {
	outcomes := s.atOnce(try)
	s.awaitFreeMemory(d)
	alone := try(0)
	for _, outcome := range outcomes {
		_, unanswered := errors.AsType[noAnswerError](outcome)
		overloaded := outcome != nil && (strings.HasPrefix(outcome.Error(), "503 ") || strings.Contains(outcome.Error(), `"degraded"`))
		if unanswered || !overloaded && (outcome == nil) != (alone == nil) {
			s.Errorf("a client of the crowd got %.300v, and one alone %.300v", outcome, alone)
			break
		}
	}
	return alone
}

func (s *site) atOnce(try func(client int) error) []error {
	outcomes := make([]error, s.clients)
	var mu sync.Mutex
	var clients sync.WaitGroup
	for client := range outcomes {
		clients.Go(func() {
			began := time.Now()
			outcomes[client] = try(client)
			mu.Lock()
			defer mu.Unlock()
			s.crowd.slowest = max(s.crowd.slowest, time.Since(began))
			if outcomes[client] == nil {
				s.crowd.whole++
			} else {
				s.crowd.refused++
			}
		})
	}
	clients.Wait()
	return outcomes
}

var freeMemory = regexp.MustCompile(`(?m)^recod_request_memory_bytes 0$`)

func (s *site) awaitFreeMemory(d *daemon) {
	if s.clients > 0 {
		testservers.Eventually(s, "the crowd's memory is free", func() bool {
			metrics, err := s.fetch("GET", d.admin, "/metrics", nil)
			return err != nil || freeMemory.MatchString(metrics) // serve reports a daemon that has stopped
		})
	}
}

// queryFromCrowd asks a daemon what `recod query SCENE --json NAME=VALUE...` was asked.
func (s *site) queryFromCrowd(args []string, want string, mustWork bool) {
	if s.command("check").Run() != nil { // such rules have no clients
		return
	}
	params := map[string]string{}
	for _, arg := range args[1:] {
		if name, value, ok := strings.Cut(arg, "="); ok {
			params[name] = value
		}
	}
	body, _ := json.Marshal(params)
	if err := s.ask("/v1/recommend/"+args[0], string(body), want); mustWork && err != nil {
		s.Errorf("the daemon does not serve what query does: %.400v", err)
	}
}

// crowdTrial is a request that costs far more than its size suggests, or that is costly only when clients differ.
type crowdTrial struct {
	name  string
	quick bool // enough to be a test
	// try sets a site up, and returns a client's request.
	try func(s *site) func(d *daemon, client int) error
	// refusal is what a client is told even when it is alone, if anything.
	refusal string
}

var crowdTrials = []crowdTrial{
	{name: "nested body", quick: true, refusal: "a list of ids", try: posting(home, `{"ids":[`+strings.Repeat(`{"":0},`, 149_000)+"0]}")},
	{name: "body of many members", quick: true, refusal: "limit of 10000 members", try: posting(home, "{"+numbered(`"%x":0`, ",", 100_000)+"}")},
	{name: "URL of commas", quick: true, refusal: "limit of 10000 ids", try: posting(home+"?ids=a&ids="+strings.Repeat(",", million), "")},
	{name: "many headers", quick: true, try: func(s *site) func(*daemon, int) error {
		s.rules("")
		request := post + numbered("%x:\r\n", "", 130_000) + "\r\n"
		return func(d *daemon, _ int) error { return s.exchange(d.public, strings.NewReader(request)) }
	}},
	{name: "each of 100 lists of 10000", try: eachOfLists(100, 10_000)},
	{name: "each of 20 lists of 100000", try: eachOfLists(20, 100_000)},
	{name: "each of 1000 lists of 100000", refusal: `"degraded"`, try: eachOfLists(1_000, 100_000)},
	{name: "columns of 200000 candidates", refusal: "more memory than the per-request limit", try: func(s *site) func(*daemon, int) error {
		s.rules("").load("hot", rows("item", "a%d", 100_000)).load("history", rows("key,item", "7,b%d", 100_000))
		s.rules("scenes: {a: {timeout: 1m, recall: [hot, history], steps: [%s]}}", strings.Repeat("score: item.score * 2 + 1, ", 1_000))
		return func(d *daemon, _ int) error { return s.post(d, "/v1/recommend/a?uid=7", "", "items") }
	}},
	{name: "page of 20 MB", try: func(s *site) func(*daemon, int) error {
		s.rules("").load("hot", rows("item", "%d", 1_000)).load("video", rows("key,title", "%d,"+strings.Repeat("a", 20*kib), 1_000))
		s.rules("scenes: {a: {timeout: 1m, recall: [hot], limit: 1000, fields: {title: video.title}}}")
		return func(d *daemon, _ int) error { return s.post(d, "/v1/recommend/a", "", `"999"`) }
	}},
	{name: "records of 4 MiB", refusal: `"degraded"`, try: func(s *site) func(*daemon, int) error {
		s.rules("").load("hot", rows("item", "%d", 300)).load("video", rows("key,title", "%d,"+strings.Repeat("a", 4*mib-8), 300))
		s.rules(`scenes: {a: {timeout: 1m, recall: [hot], only: ['video.title != ""']}}`)
		return func(d *daemon, _ int) error { return s.post(d, "/v1/recommend/a", "", "items") }
	}},
	{name: "events on histories of 100000", try: func(s *site) func(*daemon, int) error {
		s.rules("").load("history", &generated{rest: "key,item\n", n: crowdSize * 100_000, piece: func(i int) string {
			return fmt.Sprintf("%d,video%d\n", i/100_000, i)
		}})
		return func(d *daemon, client int) error {
			return s.post(d, fmt.Sprint("/v1/events/watch?item=a&uid=", client), "", "")
		}
	}},
}

func posting(target, body string) func(*site) func(*daemon, int) error {
	return func(s *site) func(*daemon, int) error {
		s.rules("")
		return func(d *daemon, _ int) error { return s.post(d, target, body, "items") }
	}
}

// eachOfLists has each client merge lists that are partly its own.
func eachOfLists(lists, length int) func(*site) func(*daemon, int) error {
	return func(s *site) func(*daemon, int) error {
		stored := max(lists, 20*million/length)
		s.rules("sources: {near: {type: list, each: params.ids, key: 'near_{each.id}'}}\nscenes: {a: {timeout: 5s, recall: [near]}}")
		list := nativeList(length)
		for key := range stored {
			s.store(fmt.Sprint("near_", key), list)
		}
		return func(d *daemon, client int) error {
			ids := make([]string, lists)
			for i := range ids {
				ids[i] = fmt.Sprint((client*lists/3 + i) % stored)
			}
			return s.post(d, "/v1/recommend/a?ids="+strings.Join(ids, ","), "", "00000019")
		}
	}
}

func TestCrowds(t *testing.T) {
	for _, c := range crowdTrials {
		if c.quick {
			t.Run(c.name, func(t *testing.T) { c.run(t) })
		}
	}
}

// BenchmarkLimitsTogether has the trials that only a crowd can fail.
func BenchmarkLimitsTogether(b *testing.B) {
	for _, c := range crowdTrials {
		b.Run(c.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op") // which hides it
			c.run(b).report(b, "")
		})
	}
}

func (c crowdTrial) run(t testing.TB) crowdResult {
	s := newCappedSite(t, crowdSize)
	request := c.try(s)
	err := s.serve(func(d *daemon) error {
		return s.fromCrowd(d, func(client int) error { return request(d, client) })
	})
	if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
		t.Errorf("a client alone gets %.400v, want %q", err, c.refusal)
	}
	return s.crowd
}

func (r crowdResult) report(b *testing.B, suffix string) {
	if r.whole+r.refused > 0 {
		b.ReportMetric(float64(r.whole), "whole"+suffix)
		b.ReportMetric(r.slowest.Seconds(), "s-slowest"+suffix)
	}
}

// post sends a request to the public listener.
func (s *site) post(d *daemon, target, body, want string) error {
	return wanting(want)(s.fetch("POST", d.public, target, strings.NewReader(body)))
}

// exchange reads the answer while it writes the request, since a refusal does not wait for its end.
func (s *site) exchange(address string, request io.Reader) error {
	conn, err := s.dial(address)
	if err != nil {
		return noAnswerError{err}
	}
	defer conn.Close()
	go func() { _, _ = io.Copy(conn, request) }()
	return wanting(`"items"`)(textOf(http.ReadResponse(bufio.NewReader(conn), nil))) //nolint:bodyclose // textOf does.
}
