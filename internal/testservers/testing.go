package testservers

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// For starts a server, or a group of them, for the length of a test. It skips the test if the server
// is not installed, unless RECOD_TEST_SERVERS is "required".
func For[S interface{ Kill() }](t testing.TB, start func(dir string) (S, error)) S {
	t.Helper()
	server, err := start(t.TempDir())
	if errors.Is(err, ErrNotInstalled) {
		skip(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}

// Missing skips a test for want of a tool, on the same terms.
func Missing(t testing.TB, tool string) {
	t.Helper()
	skip(t, tool+" is not installed")
}

func skip(t testing.TB, why any) {
	t.Helper()
	if os.Getenv("RECOD_TEST_SERVERS") == "required" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Eventually waits for something that is sure to happen, such as a client's return to a server that
// restarted. The time allowed only keeps a failure from hanging.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// AwaitEnd waits until a process has ended. One that nobody has reaped counts.
func AwaitEnd(t testing.TB, pid int) {
	t.Helper()
	Eventually(t, fmt.Sprint("the process ", pid, " ends"), func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}
