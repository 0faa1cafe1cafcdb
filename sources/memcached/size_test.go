package memcached

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func sized(name string, bytes int) store.Write {
	return storetest.Put(name, strings.Repeat("x", bytes))
}

func TestAValueThatTheServerRefusesLeavesTheOldOne(t *testing.T) {
	server := testservers.For(t, testservers.MemcachedWith("-I", "512k"))
	for _, options := range []string{"", "max_value: 4MiB"} {
		storetest.Write(t, openOn(t, []string{server.Address}, options), storetest.Put("k", "old"))
		s := openOn(t, []string{server.Address}, options) // which does not know the limit yet
		outcomes := s.Write(t.Context(), []store.Write{sized("k", 600<<10), sized("small", 1)})
		if !errors.Is(outcomes[0].Err, store.ErrTooLarge) || !outcomes[1].Done {
			t.Errorf("the writes gave %v", outcomes)
		}
		storetest.Expect(t, s, "k", "old")
	}
}

func TestAFullServerKeepsTheOldValue(t *testing.T) {
	s := openOn(t, []string{testservers.For(t, testservers.MemcachedWith("-M", "-m", "2")).Address}, "")
	storetest.Write(t, s, storetest.Put("k", "old"))
	var err error
	for i := 0; i < 1000 && err == nil; i++ {
		err = s.Write(t.Context(), []store.Write{sized(fmt.Sprint(i), 100<<10)})[0].Err
	}
	err = s.Write(t.Context(), []store.Write{sized("k", 100<<10)})[0].Err
	if err == nil || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("the write gave %v", err)
	}
	storetest.Expect(t, s, "k", "old")
}

// roomIn returns the size of the largest value that fits.
func roomIn(t *testing.T, s store.Store) int {
	t.Helper()
	huge := sized("k", 5<<20)
	err := s.Fits(huge.Key, huge.Value)
	if !errors.Is(err, store.ErrTooLarge) {
		t.Fatalf("a huge value gave %v", err)
	}
	_, text, _ := strings.Cut(err.Error(), "leaves room for ")
	room, _ := strconv.Atoi(text)
	return room
}

func TestFitsGoesByTheLeastLimit(t *testing.T) {
	small := testservers.For(t, testservers.MemcachedWith("-I", "512k")).Address
	large := testservers.For(t, testservers.MemcachedWith("-I", "4m")).Address
	for _, c := range []struct {
		addresses []string
		options   string
		limit     int
	}{
		{[]string{small}, "", 512 << 10},
		{[]string{small}, "max_value: 1MiB", 512 << 10},
		{[]string{large}, "", 4 << 20},
		{[]string{large}, "max_value: 2MiB", 2 << 20},
		{[]string{large, small}, "replicas: 2", 512 << 10},
	} {
		s := openOn(t, c.addresses, c.options)
		room := roomIn(t, s)
		if room > c.limit || room < c.limit-200 {
			t.Errorf("%v has room for %d", c, room)
		}
		storetest.Write(t, s, sized("k", room))
	}
}

func TestADaemonLearnsTheLimitAgainAfterARestart(t *testing.T) {
	server := testservers.For(t, testservers.MemcachedWith("-I", "512k"))
	env := storetest.Environment(t)
	env.Serving = true
	s := storetest.OpenIn(t, env, Kind(), "servers: %q, timeout: 1m", server.Address)
	large := sized("k", 600<<10)
	learns := func() bool {
		storetest.Expect(t, s, "k", "absent")
		return s.Fits(large.Key, large.Value) != nil
	}
	testservers.Eventually(t, "it knows the limit", learns)
	server.Kill()
	storetest.Get(t.Context(), s, "k")
	if err := s.Fits(large.Key, large.Value); err != nil {
		t.Errorf("it goes by the limit of a server that has ended: %v", err)
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	testservers.Eventually(t, "it knows the limit again", learns)
}

// answering starts a server that gives each connection the next answer, whatever it is asked. It repeats the last.
func answering(t *testing.T, answers ...string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for i := 0; ; i++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			bufio.NewScanner(conn).Scan()
			fmt.Fprint(conn, answers[min(i, len(answers)-1)])
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestAProxyThatDoesNotTellHasTheUsualLimitOrMaxValue(t *testing.T) {
	for _, answer := range []string{"ERROR\r\n", "END\r\n", ""} {
		for options, limit := range map[string]int{"": 1 << 20, "max_value: 4MiB": 4 << 20} {
			if room := roomIn(t, openOn(t, []string{answering(t, answer)}, options)); room > limit || room < limit-200 {
				t.Errorf("after %q, with %q, there is room for %d", answer, options, room)
			}
		}
	}
}

// FuzzLimit checks that a limit is one that memcached can have, and that the answer has it.
func FuzzLimit(f *testing.F) {
	f.Add("STAT maxconns 1024\r\nSTAT item_size_max 1048576\r\nEND\r\n")
	f.Add("STAT item_size_max -1\r\n")
	f.Fuzz(func(t *testing.T, answer string) {
		limit := parseLimit(strings.NewReader(answer))
		if limit != 0 && (limit < minSizeLimit || !strings.Contains(answer, strconv.Itoa(limit))) {
			t.Errorf("%q gives %d", answer, limit)
		}
	})
}
