package embedded

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// stoppedLoad runs a large load in a child process, which sends itself a signal inside a transaction.
// It returns once the child has stopped.
func stoppedLoad(t *testing.T, stop syscall.Signal) (s *Store, log *logBuffer, child *exec.Cmd) {
	const pathVariable = "RECOD_TEST_STORE"
	if path := os.Getenv(pathVariable); path != "" {
		SuspendBetweenTransactions()
		loading := mustOpen(t, path)
		must(t, loading.PutAll(t.Context(), pairs("new", func() error {
			return loading.write(t.Context(), func(*conn) error {
				must(t, syscall.Kill(os.Getpid(), stop))
				time.Sleep(200 * time.Millisecond) // The signal has time to arrive.
				return nil
			})
		}, manyKeys...)))
		t.SkipNow()
	}
	s, log = openLogged(t, filepath.Join(t.TempDir(), "store.db"))
	child = exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), pathVariable+"="+s.path)
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts a job
	must(t, child.Start())
	var status syscall.WaitStatus
	_, err := syscall.Wait4(child.Process.Pid, &status, syscall.WUNTRACED, nil)
	if err != nil || status.Exited() {
		t.Fatalf("the load did not stop: %v, %v", status, err)
	}
	return s, log, child
}

func TestCtrlZOnALoadDoesNotBlockEvents(t *testing.T) {
	s, _, child := stoppedLoad(t, syscall.SIGTSTP)
	write(t, s, put("event", "x"))
	must(t, child.Process.Signal(syscall.SIGCONT))
	must(t, child.Wait())
	expect(t, s, "x new", "event", "k8999")
}

func TestTheLogNamesALoadThatBlocksEvents(t *testing.T) {
	s, log, child := stoppedLoad(t, syscall.SIGSTOP)
	stored := make(chan error, 1)
	go func() {
		_, err := s.swap(t.Context(), "event", nil, []byte("x"))
		stored <- err
	}()
	log.await(t, fmt.Sprint("load_pid=", child.Process.Pid))
	must(t, child.Process.Signal(syscall.SIGCONT))
	must(t, child.Wait())
	must(t, <-stored)
}
