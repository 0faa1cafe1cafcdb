package plugins

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

// pid returns the id of a process that the puppet names.
func (s *site) pid(do string) int {
	s.t.Helper()
	var pid int
	testservers.Eventually(s.t, "the plugin answers", func() bool { pid, _ = strconv.Atoi(s.said(do)); return pid > 0 })
	return pid
}

func TestAProcessHasOnlyWhatItIsGiven(t *testing.T) {
	t.Setenv("SECRET", "1")
	t.Setenv("TOKEN", "a b")
	command := strings.Replace(puppet(t, "process"), "]", `, "$HOME; x", 007]`, 1)
	s := newSite(t).open(command+`, env: {KEY: "${TOKEN}"}`, asItsTold)
	if got, want := s.said("look"), "[KEY=a b] [$HOME; x 007] true"; got != want {
		t.Errorf("it said %q, want %q", got, want)
	}
}

func TestAProcessThatCrashesOrFreezesIsRestarted(t *testing.T) {
	command := puppet(t, "process")
	for want, harm := range map[string]func(s *site, pid int){
		"signal: killed":           func(_ *site, pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) },
		"it failed a health check": func(_ *site, pid int) { _ = syscall.Kill(pid, syscall.SIGSTOP) },
		"a call has frozen":        func(s *site, _ int) { s.expect("loop", "a b c | p") },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			busyCollector(t)
			s := newSite(t).open(command+", timeout: 200ms", asItsTold)
			pid := s.pid("pid")
			harm(s, pid)
			testservers.Eventually(t, "another process answers", func() bool { return s.pid("pid") != pid })
			s.expectLog(want)
			testservers.AwaitEnd(t, pid)
			if s.metric("restarts_total", "p") == 0 {
				t.Errorf("there were %v restarts", s.metric("restarts_total", "p"))
			}
		})
	}
}

func TestRestartsBackOffAndRefuseAnotherPlugin(t *testing.T) {
	puppet(t, "process")
	program, err := os.ReadFile(filepath.Join(shared, "puppet.process"))
	must(t, err)
	s := newSite(t)
	s.save("p", program)
	s.open(fmt.Sprintf("command: [./p], sha256: %x", sha256.Sum256(program)), asItsTold)

	s.save("mood", []byte("ill"))
	s.expect("exit", "a b c | p")
	s.awaitLog("it last printed: the model is missing")
	s.expect("keep 1", "a b c | p")
	s.save("mood", []byte("changed"))
	s.awaitLog("its description has changed")
	s.save("mood", nil)
	s.save("p", append(program, 0))
	s.awaitLog("no longer has the SHA-256")
	s.save("p", program)
	s.await("keep 1", "b")
	if s.logged("restart_in=100ms") != 1 {
		t.Error("the wait did not grow")
	}
}

func TestAProcessThatDoesNotStartIsAMistake(t *testing.T) {
	for mood, want := range map[string]string{
		"ill":  "it did not start: the process ended (exit status 3); it last printed: the model is missing",
		"slow": "did not print its handshake line within 500ms",
	} {
		s := newSite(t)
		s.save("mood", []byte(mood))
		timeout := map[string]string{"slow": ", start_timeout: 500ms"}[mood]
		if err := s.tryOpen(puppet(t, "process")+timeout, asItsTold); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWatchedFileRestartsAProcessWithNoFailedRequest(t *testing.T) {
	s := newSite(t)
	s.save("mood", nil)
	s.open(puppet(t, "process")+", watch: [mood]", asItsTold)
	pid := s.pid("pid")
	defer meanwhile(func() { s.expect("keep 1", "b") })()
	s.save("mood", []byte("ill"))
	if s.reload() == nil || s.pid("pid") != pid {
		t.Error("the process that works was replaced")
	}
	testservers.Eventually(t, "it is to be tried again", s.Changed)
	s.save("mood", []byte("well"))
	must(t, s.reload())
	if s.pid("pid") == pid {
		t.Error("the process was not replaced")
	}
	testservers.AwaitEnd(t, pid)
}

func TestClosingEndsAFrozenProcessAndItsChildren(t *testing.T) {
	s := newSite(t).open(puppet(t, "process"), asItsTold)
	pid, child := s.pid("pid"), s.pid("spawn /bin/sleep")
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	must(t, s.Close())
	testservers.AwaitEnd(t, pid)
	testservers.AwaitEnd(t, child)
}

func TestCallersThatLeaveDoNotRestAPlugin(t *testing.T) {
	s := newSite(t).open(puppet(t, "process"), asItsTold)
	for range 10 {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		if _, err := s.Recommend(ctx, engine.Request{Scene: "home", Params: map[string]any{"do": "wait"}}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	s.expect("keep 1", "b")
}
