package testservers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// For starts a server, or a group of servers, and kills it when the test ends. If the server is not installed, For skips the
// test. It fails the test instead if RECOD_TEST_SERVERS is "required".
func For[S interface{ Kill() }](t testing.TB, start func(dir string) (S, error)) S {
	t.Helper()
	server, err := start(t.TempDir())
	if errors.Is(err, errNotInstalled) {
		skip(t, err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}

// SkipMissing skips a test because a tool is not installed. It fails the test instead if RECOD_TEST_SERVERS is "required".
func SkipMissing(t testing.TB, tool string) {
	t.Helper()
	skip(t, tool+" is not installed")
}

// NeedPython is like SkipMissing, if python3 lacks one of some modules.
func NeedPython(t testing.TB, modules ...string) {
	t.Helper()
	list := strings.Join(modules, ", ")
	if exec.CommandContext(t.Context(), "python3", "-c", "import "+list).Run() != nil {
		SkipMissing(t, "python3 with "+list)
	}
}

func skip(t testing.TB, why any) {
	t.Helper()
	if os.Getenv("RECOD_TEST_SERVERS") == "required" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Eventually waits until holds returns true. Use it for something that is sure to happen, such as a client reconnecting to a
// restarted server. Its generous deadline only keeps a failing test from hanging.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// AwaitEnd waits until a process has ended. A zombie counts as ended.
func AwaitEnd(t testing.TB, pid int) {
	t.Helper()
	Eventually(t, fmt.Sprint("the process ", pid, " ends"), func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}
