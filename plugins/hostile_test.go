package plugins

import (
	"bytes"
	"context"
	"errors"
	"net"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

// The instructions that the guests below are made of.
const (
	unreachable, loop, ifThen, orElse, end, br, call, drop = 0x00, 0x03, 0x04, 0x05, 0x0b, 0x0c, 0x10, 0x1a
	localGet, store, memoryGrow, add, sub, bulk            = 0x20, 0x36, 0x40, 0x6a, 0x6b, 0xfc
	localTee, and                                          = 0x22, 0x71
	void, i32                                              = 0x40, 0x7f
)

func forEver(code ...any) []byte { return asm(loop, void, asm(code...), br, 0, end, unreachable) }

const (
	pages  = 512
	memory = pages << 16
)

// spinners never end by themselves, each by another way past a simpler guard.
var spinners = map[string]guest{
	"a loop": {Run: forEver()},
	"recursion with no loop": {
		Run:   asm(num(60), call, plugintest.Other),
		Other: asm(localGet, 0, ifThen, i32, bytes.Repeat(asm(localGet, 0, num(1), sub, call, plugintest.Other), 2), add, orElse, num(0), end),
	},
	"filling memory":  {Pages: pages, Run: forEver(num(0), num(1), num(memory), bulk, 11, 0)},
	"copying memory":  {Pages: pages, Run: forEver(num(8), num(0), num(memory-8), bulk, 10, 0, 0)},
	"random bytes":    {Pages: pages, Run: forEver(num(0), num(memory), call, plugintest.RandomGet, drop)},
	"one long line":   {Pages: pages, Run: forEver(num(4), num(memory), store, 2, 0, num(1), num(0), num(1), num(16), call, plugintest.FdWrite, drop)},
	"empty writes":    {Pages: pages, Run: forEver(num(1), num(1<<17), num(4096), num(0), call, plugintest.FdWrite, drop)},
	"touching pages":  {Pages: pages, Run: forEver(localGet, 0, num(4096), add, num(memory-1), and, localTee, 0, num(1), store, 2, 0)},
	"a slow buffer":   {Buffer: forEver()},
	"asking for more": {Run: forEver(num(0), memoryGrow, 0, drop)},
}

func TestAGuestThatSpinsStopsNothingElse(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that whatever else runs has taken the guest's place
	for name, g := range spinners {
		t.Run(name, func(t *testing.T) {
			busyCollector(t)
			s := newSite(t).with(g).open("wasm: p.wasm, timeout: 50ms", justP)
			var served atomic.Int64
			defer meanwhile(func() {
				if page, err := s.page("plain", ""); err != nil || len(page.Items) != 3 {
					t.Errorf("another scene gave %v, %v", page, err)
				}
				served.Add(1)
				runtime.Gosched()
			})()
			testservers.Eventually(t, "another scene is served many times during one call", func() bool {
				before, timeouts := served.Load(), s.metric("errors_total", "timeout")
				s.expect("", "a b c | p")
				return served.Load() > before+10 && s.metric("errors_total", "timeout") > timeouts
			})
			s.expectLog("the plugin ran out of time")
		})
	}
}

// hasty asks for home with a deadline that is far short of the scene's.
func (s *site) hasty(allowed time.Duration) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), allowed)
	defer cancel()
	_, err := s.Recommend(ctx, engine.Request{Scene: "home"})
	return err
}

func TestASpinnerWithNoTimeoutGetsHalfOfTheRequestsTime(t *testing.T) {
	s := newSite(t).with(guest{Run: forEver()}).open("wasm: p.wasm", "steps: [plugin: {name: p, on_error: fail}]")
	if err := s.hasty(100 * time.Millisecond); !errors.Is(err, engine.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	had, err := time.ParseDuration(regexp.MustCompile(`it was allowed (\S+)\)`).FindStringSubmatch(s.log.String())[1])
	if err != nil || had > 50*time.Millisecond {
		t.Errorf("it was allowed %v: %v", had, err)
	}
}

func TestHastyCallersDoNotRestAPlugin(t *testing.T) {
	s := newSite(t).with(guest{Run: forEver()}).open("wasm: p.wasm", justP)
	for range 10 {
		must(t, s.hasty(10*time.Millisecond))
	}
	if rested := s.metric("errors_total", "breaker"); rested > 0 {
		t.Errorf("%v calls were refused", rested)
	}
}

func TestALongCallKeepsItsInstanceUntilItsCallerLeaves(t *testing.T) {
	printHash := asm(num(64), num(8), store, 2, 0, num(68), num(2), store, 2, 0, num(1), num(64), num(1), num(72), call, plugintest.FdWrite, drop)
	s := newSite(t).with(guest{Description: "#\n", Run: asm(printHash, forEver())}).open("wasm: p.wasm, instances: 1", justP)
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan error)
	go func() {
		_, err := s.Recommend(ctx, engine.Request{Scene: "home"})
		left <- err
	}()
	s.awaitLog("line=#")
	testservers.Eventually(t, "ten calls have found it busy", func() bool {
		must(t, s.hasty(10*time.Millisecond))
		return s.metric("errors_total", "busy") == 10
	})
	leave()
	if err := <-left; !errors.Is(err, context.Canceled) || s.metric("breaker_open", "p") != 0 {
		t.Errorf("got %v", err)
	}
}

func TestAGuestThatBreaksIsReplaced(t *testing.T) {
	busyCollector(t)
	for want, g := range map[string]guest{
		"crashed: unreachable":                {Run: asm(unreachable)},
		"out of bounds memory access":         {Run: asm(num(-8), num(0), store, 2, 0, num(0))},
		"nested too deeply":                   {Run: asm(num(0), call, plugintest.Other), Other: asm(num(0), call, plugintest.Other)},
		"iovs_len is past the limit":          {Run: asm(num(1), num(0), num(5000), num(0), call, plugintest.FdWrite)},
		"exited with status 0":                {Run: asm(num(0), call, plugintest.ProcExit, plugintest.Answer)},
		"out of memory; its limit is 64 MiB":  {Run: asm(num(2000), memoryGrow, 0, unreachable)},
		"the invalid address 4294967295":      {Run: num(-1)},
		"it is cut short":                     {Run: num(2<<16 - 4)},
		"the address 131064 for a batch":      {Buffer: num(2<<16 - 8)},
		"the address 65537 for a batch":       {Buffer: num(1<<16 + 1)},
		"it keeps row 1 twice":                {Reply: plugintest.Keeps(1, 1)},
		"row 3, but the batch has rows 0 to ": {Reply: plugintest.Keeps(0, 3)},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t).with(g).open("wasm: p.wasm, instances: 1", justP)
			for range 3 {
				s.expect("", "a b c | p")
			}
			s.expectLog(want)
			if failed, restarts := s.metric("errors_total", "error"), s.metric("restarts_total", "p"); failed != 3 || restarts < 2 {
				t.Errorf("there were %v errors and %v restarts", failed, restarts)
			}
		})
	}
}

func TestAPluginInGoOutlivesItsOwnFaults(t *testing.T) {
	busyCollector(t)
	for runtime, faults := range map[string]map[string]string{
		"wasm":    {"panic": "reports: panic: out of its mind", "nan": "has NaN at row 0", "exit": "exited with status 3", "hoard": "ran out of memory", "loop": "ran out of time"},
		"process": {"panic": "reports: panic: out of its mind", "nan": "has NaN at row 0", "exit": "the process ended (exit status 3)"},
	} {
		for do, want := range faults {
			t.Run(runtime+" "+do, func(t *testing.T) {
				timeout := map[bool]string{true: ", timeout: 500ms"}[do == "loop"]
				s := newSite(t).open(puppet(t, runtime)+timeout, asItsTold)
				s.expect(do, "a b c | p")
				s.await("keep 2", "c")
				s.expectLog(want)
			})
		}
	}
}

func TestAGuestThatCannotStartIsAMistake(t *testing.T) {
	renamed := func(from, to string) []byte { return bytes.Replace(guest{}.Bytes(), []byte(from), []byte(to), 1) }
	for want, module := range map[string][]byte{
		"during startup, the plugin crashed":         guest{Start: asm(unreachable)}.Bytes(),
		"during startup, the plugin exited":          guest{Start: asm(num(1), call, plugintest.ProcExit)}.Bytes(),
		"during startup, the plugin ran out of time": guest{Start: forEver()}.Bytes(),
		"its WebAssembly is invalid":                 guest{Run: asm(add)}.Bytes(),
		"does not export recod_v1_run":               renamed("v1_run", "v2_run"),
		"does not export its memory":                 renamed("memory", "brains"),
		`"fd_wrote" is not exported`:                 renamed("fd_write", "fd_wrote"),
		"line 1 of its description":                  guest{Description: "inputs: [a]"}.Bytes(),
		"item.score, which is built in":              guest{Description: "outputs: {score: number}"}.Bytes(),
		"larger than the limit of 64 MiB":            make([]byte, 64<<20+1),
	} {
		s := newSite(t)
		s.save("p.wasm", module)
		if err := s.tryOpen("wasm: p.wasm", justP); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAGuestSeesOnlyItsBatch(t *testing.T) {
	t.Setenv("SECRET", "1")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	s := newSite(t).open(puppet(t, "wasm"), asItsTold)
	for do, want := range map[string]string{"look": "[] [] false", "clock": "2031", "dial " + listener.Addr().String(): "false"} {
		if got := s.said(do); got != want {
			t.Errorf("after %q it said %q, want %q", do, got, want)
		}
	}
}
