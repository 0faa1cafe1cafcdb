package drill

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const home, post = "/v1/recommend/home", "POST /v1/recommend/home HTTP/1.1\r\nHost: localhost\r\n"

var requestTrials = []trial{
	{name: "body", at: mib, past: mib + 1, far: 2 * gib, refusal: "413", try: func(s *site, n int) error {
		return s.rules("").send(false, func() io.Reader { return padded(fmt.Sprintf(post+"Content-Length: %d\r\n\r\n"+`{"_":"*"}`, n), n-8) })
	}},
	{name: "headers", at: mib, past: mib + 8*kib, far: 2 * gib, refusal: "431", try: func(s *site, n int) error {
		return s.rules("").send(false, func() io.Reader { return padded(post+"X: *\r\n\r\n", n-len(post)-7) })
	}},
	{name: "URL", at: mib, past: mib + 8*kib, far: 2 * gib, refusal: "431", try: func(s *site, n int) error {
		return s.rules("").send(false, func() io.Reader { return padded(strings.Replace(post, "home", "home?_=*", 1)+"\r\n", n-len(post)-5) })
	}},
	{name: "pairs", at: 10_000, past: 10_001, far: 100_000, refusal: "number of URL query parameters", try: func(s *site, n int) error {
		return s.rules("").ask(home+"?"+numbered("_%d=", "&", n), "", "items")
	}},
	{name: "members", at: 10_000, past: 10_001, far: 80_000, refusal: "limit of 10000 members", try: func(s *site, n int) error {
		return s.rules("").ask(home, "{"+numbered(`"_%d":0`, ",", n)+"}", "items")
	}},
	{name: "connections", at: 10_000, past: 10_001, refusal: "past its capacity", slow: true, try: connections},
	{name: "seconds to read", at: 4, past: 7, refusal: "connection reset", slow: true, try: readingLate},
	{name: "requests under way", at: 2_000, past: 2_001, refusal: "past its capacity", slow: true, try: requestsUnderWay},
	{name: "seconds to send", at: 9, past: 11, refusal: "not all arrived after 10s", slow: true, try: func(s *site, n int) error {
		return s.rules("").send(false, func() io.Reader {
			return io.MultiReader(strings.NewReader(post+"Content-Length: 2\r\n\r\n{"), pause(n), strings.NewReader("}"))
		})
	}},
	{name: "limit", at: 1_000, past: 1_001, far: gib, refusal: "from 1 to 1000", try: func(s *site, n int) error {
		return s.rules("").ask(fmt.Sprint(home, "?limit=", n), `{"ids": "`+numbered("v%d", ",", 2_000)+`"}`, `"v999"`)
	}},
	{name: "text param", at: 4_096, past: 4_097, far: million, refusal: "the limit is 4096", try: func(s *site, n int) error {
		return s.rules("").ask(home+"?uid="+strings.Repeat("a", n), "", "items")
	}},
	{name: "list param", at: 10_000, past: 10_001, far: 100_000, refusal: "limit of 10000 ids", try: func(s *site, n int) error {
		return s.rules("").ask(home, `{"ids": [`+numbered("%d", ",", n)+"]}", `"19"`)
	}},
	{name: "id in a param", at: kib, past: kib + 1, far: million, refusal: "at most 1024 bytes", try: func(s *site, n int) error {
		return s.rules("").ask(home+"?ids="+strings.Repeat("a", n), "", strings.Repeat("a", n))
	}},
	{name: "id in an event", at: kib, past: kib + 1, far: million, refusal: "at most 1024 bytes", try: func(s *site, n int) error {
		return s.rules("").ask("/v1/events/watch?uid=7&item="+strings.Repeat("a", n), "", "")
	}},
	{name: "depth", at: 10_000, past: 10_001, far: gib, refusal: "10000", slow: true, try: func(s *site, n int) error {
		return s.rules("").load("hot", rows("item", "v%d", 11_000)).rules("scenes: {feed: {timeout: 1m, recall: [hot], limit: 1000, paging: {depth: %d}}}", n).walkFeed(n, "v9999")
	}},
	{name: "pin", at: 10_000, past: 10_001, far: gib, refusal: "10000", slow: true, try: func(s *site, n int) error {
		s.rules("").load("hot", rows("item", "v%d", 11_000))
		return s.rules(`scenes: {feed: {timeout: 1m, recall: [hot], limit: 1000, paging: {depth: 10000}, pins: [{from: '["p"]', positions: [%d]}]}}`, n).walkFeed(n, "p")
	}},
	{name: "cursor sent", at: 256 * kib, past: 256*kib + 1, far: million, refusal: "limit of 262144 bytes", try: func(s *site, n int) error {
		text := ""
		for size := 192*kib - 32; len(text) < 256*kib; size++ {
			text = cursorWithNote("feed", strings.Repeat("a", size))
		}
		return s.rules("scenes: {feed: {timeout: 1m, recall: [hot], paging: true}}").ask("/v1/recommend/feed?cursor="+text+strings.Repeat("A", n-len(text)), "", "items")
	}},
	{name: "cursor given", at: 1_950, past: 1_990, far: 20_000, refusal: `"degraded":["paging"]`, slow: true, try: func(s *site, dimensions int) error {
		s.rules("scenes: {feed: {timeout: 1m, recall: [hot], limit: 100, paging: true, steps: [diversify: {by: video.vec, window: 100}]}}")
		s.load("hot", rows("item", "v%d", 101)).load("video", rows("key,vec", "v%d,"+strings.Repeat("1|", dimensions-1)+"1", 101))
		return s.ask("/v1/recommend/feed", "", `"next"`)
	}},
	{name: "draft", at: mib, past: mib + 1, far: 2 * gib, refusal: "limit of 1 MiB", try: func(s *site, n int) error {
		const body = `{"scene": "a", "draft": [{"path": "a.yaml", "text": "scenes: {a: {recall: []}} #*"}]}`
		header := fmt.Sprintf("POST /console/api/compare HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", n)
		return s.rules("").send(true, func() io.Reader { return padded(header+body, n-len(body)+1) })
	}},
	{name: "steps of a draft", at: 2_000, past: 2_001, far: million, refusal: "limit of 2000 steps", try: func(s *site, n int) error {
		return s.draft(fmt.Sprintf("steps: {s: [%s]}\nscenes: {%s, a: {recall: [], steps: [%s]}}", strings.Repeat("limit: 1, ", 999),
			numbered("s%d: {recall: [], steps: [use: s]}", ", ", n/1_000), strings.Repeat("limit: 1, ", n%1_000)))
	}},
	{name: "turns of a draft in 5 s", at: 1, past: 5_000, refusal: `"degraded"`, slow: true, try: func(s *site, n int) error {
		s.rules("").load("hot", rows("item", "v%d", 10_000))
		return s.draft(fmt.Sprintf("sources: {hot: {type: list, key: hot}}\nscenes: {a: {recall: [{from: hot, take: %d}], steps: [filter: 'all(hot, # + item.id != \"\")']}}", n))
	}},
}

// askWith has a daemon answer a request, after a crowd if the site has one.
func (s *site) askWith(request func(d *daemon) error) error {
	return s.serve(func(d *daemon) error {
		return s.fromCrowd(d, func(int) error { return request(d) })
	})
}

func (s *site) ask(target, body, want string) error {
	return s.askWith(func(d *daemon) error { return s.post(d, target, body, want) })
}

func (s *site) draft(text string) error {
	body, _ := json.Marshal(map[string]any{"scene": "a", "draft": []any{map[string]string{"path": "a.yaml", "text": text}}})
	return s.rules("").askWith(func(d *daemon) error {
		return wanting(`"items"`)(textOf(http.Post("http://"+d.admin+"/console/api/compare", "application/json", strings.NewReader(string(body))))) //nolint:bodyclose,noctx // textOf closes it.
	})
}

func (s *site) dial(address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(s.Context(), "tcp", address)
	if err == nil {
		s.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (s *site) send(toAdmin bool, request func() io.Reader) error {
	return s.askWith(func(d *daemon) error {
		return s.exchange(map[bool]string{false: d.public, true: d.admin}[toAdmin], request())
	})
}

// pause is a reader that has nothing, and takes so many seconds to say so.
type pause int

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p) * time.Second)
	return 0, io.EOF
}

// requestsUnderWay holds back the bodies of all but the last.
func requestsUnderWay(s *site, n int) error {
	return s.rules("").serve(func(d *daemon) error {
		for range n - 1 {
			conn, err := s.dial(d.public)
			s.must(err)
			_, err = io.WriteString(conn, post+"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
			s.must(err)
			_, err = conn.Read(make([]byte, 1)) // which it sends once it has begun, or refused
			s.must(err)
		}
		return wanting("items")(s.fetch("GET", d.public, home, nil))
	})
}

// connections keeps all but the last open and idle.
func connections(s *site, n int) error {
	return s.rules("").serve(func(d *daemon) error {
		for range n - 1 {
			conn, err := s.dial(d.public)
			s.must(err)
			defer conn.Close() // or two trials would pass a usual limit on open files
			_, err = io.WriteString(conn, post+"\r\n")
			s.must(err)
			s.must(wanting("items")(textOf(http.ReadResponse(bufio.NewReader(conn), nil)))) //nolint:bodyclose // textOf does.
		}
		return s.exchange(d.public, strings.NewReader(post+"\r\n"))
	})
}

// readingLate asks for a page that is larger than the sockets' buffers, and reads it after so many seconds.
func readingLate(s *site, seconds int) error {
	s.rules("").load("hot", rows("item", "%d", 1_000)).load("video", rows("key,title", "%d,"+strings.Repeat("a", 16*kib), 1_000))
	return s.rules("scenes: {a: {timeout: 1m, recall: [hot], limit: 1000, fields: {title: video.title}}}").askWith(func(d *daemon) error {
		response, err := http.Get("http://" + d.public + "/v1/recommend/a") //nolint:bodyclose,noctx // textOf closes it.
		time.Sleep(time.Duration(seconds) * time.Second)
		return wanting(`"999"`)(textOf(response, err))
	})
}

// walkFeed follows the scene feed to its end.
func (s *site) walkFeed(length int, last string) error {
	if err := s.run("check", nil, ""); err != nil {
		return err
	}
	return s.askWith(func(d *daemon) error {
		seen := map[string]bool{}
		for next := ""; ; {
			var page struct {
				Items []struct{ ID string }
				Next  string
			}
			text, err := s.fetch("GET", d.public, "/v1/recommend/feed?cursor="+next, nil)
			if err != nil {
				return err
			}
			if err := json.Unmarshal([]byte(text), &page); err != nil {
				return err
			}
			for _, item := range page.Items {
				seen[item.ID] = true
			}
			next = page.Next
			if next == "" && (len(seen) != length || page.Items[len(page.Items)-1].ID != last) {
				return fmt.Errorf("the feed ended after %d items", len(seen))
			} else if next == "" {
				return nil
			}
		}
	})
}

// cursorWithNote returns a cursor that has served no items and has one note, as docs/formats.md specifies it.
func cursorWithNote(scene, note string) string {
	const version, hadParams, seed, lastPin, served, step, notes = 1, 0, 0, 0, 0, 0, 1
	b := binary.AppendUvarint([]byte{version, hadParams}, xxhash.Sum64String(scene)&0xffff)
	b = append(b, seed, lastPin, served, step, notes)
	b = binary.AppendUvarint(b, uint64(len(note)))
	b = append(b, note...)
	return base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
}
