// Package testservers runs real servers, such as memcached, Redis and HBase, on loopback, for the tests and the
// example cluster. Each server keeps its files in a directory that the caller gives.
package testservers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// errNotInstalled is wrapped by the error for a server that this machine does not have.
var errNotInstalled = errors.New("is not installed")

const startTimeout = 3 * time.Minute // HBase takes 15 seconds on two idle cores

// Process is one running server, which a test can kill, freeze and restart.
type Process struct {
	// Address is where clients connect. For HBase, it is the address of HBase's ZooKeeper.
	Address string

	dir     string
	command []string
	ready   func(context.Context) error // returns nil once the server is ready for clients
	// user, unless it is nil, is whom the server runs as.
	user *syscall.Credential
	// forks marks a server that has a process for each client. Those are killed and frozen with it.
	forks bool

	process *os.Process
	exited  chan struct{}
}

// installed returns an errNotInstalled unless a program can be run.
func installed(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%s %w", program, errNotInstalled)
	}
	return nil
}

// start runs a command in dir, and returns once ready succeeds.
func start(dir, address string, ready func(context.Context) error, command ...string) (*Process, error) {
	if err := installed(command[0]); err != nil {
		return nil, err
	}
	p := &Process{Address: address, dir: dir, command: command, ready: ready}
	return p, p.Restart()
}

// Restart kills the server if it is running, starts it again, and returns once it is ready. The server has the same address
// and files as before.
func (p *Process) Restart() error {
	p.Kill()
	if err := os.MkdirAll(p.dir, 0o750); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.CommandContext(context.Background(), p.command[0], p.command[1:]...)
	command.Dir = p.dir
	command.Stdout = log
	command.Stderr = log
	command.SysProcAttr = endWithParent()
	if p.user != nil {
		command.SysProcAttr = cmp.Or(command.SysProcAttr, &syscall.SysProcAttr{})
		command.SysProcAttr.Credential = p.user
	}
	starting.Lock()
	err = command.Start()
	starting.Unlock()
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	p.process = command.Process
	p.exited = exited
	whileAlive, cancel := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait() // A server ends only by a signal or a fault, and its log has the details.
		cancel()
		close(exited)
	}()
	if err := retry(whileAlive, p.ready); err != nil {
		p.Kill()
		output := p.Log()
		return fmt.Errorf("%s did not start: %w; its log ends:\n%s", p.command[0], err, output[max(0, len(output)-4096):])
	}
	return nil
}

// Kill ends the server without warning.
func (p *Process) Kill() {
	if p.process != nil {
		p.signalChildren(syscall.SIGKILL)
		_ = p.process.Kill() // Kill fails only if the process has already ended.
		<-p.exited
	}
}

// Stop asks the server to end, and waits until it has.
func (p *Process) Stop() {
	_ = p.process.Signal(syscall.SIGTERM) // Signal fails only if the process has already ended.
	<-p.exited
}

// Log returns what the server has printed since it was last started.
func (p *Process) Log() string {
	output, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(output)
}

// Freeze suspends the server, which must be running. Its connections stay open, and the system still accepts new connections.
func (p *Process) Freeze() {
	if p.forks {
		p.signalChildren(syscall.SIGSTOP)
		return
	}
	if p.process.Signal(syscall.SIGSTOP) == nil {
		_, _ = syscall.Wait4(p.process.Pid, nil, syscall.WUNTRACED, nil) // Wait until all its threads have stopped.
	}
}

// Thaw undoes Freeze.
func (p *Process) Thaw() {
	p.signalChildren(syscall.SIGCONT)
	_ = p.process.Signal(syscall.SIGCONT)
}

// signalChildren suspends a server that forks, so that it starts no more processes, and then signals those that it has.
func (p *Process) signalChildren(signal syscall.Signal) {
	if !p.forks || p.process.Signal(syscall.SIGSTOP) != nil {
		return
	}
	listed, _ := exec.CommandContext(context.Background(), "pgrep", "-P", strconv.Itoa(p.process.Pid)).Output() // It fails if there are none.
	for text := range strings.FieldsSeq(string(listed)) {
		if pid, err := strconv.Atoi(text); err == nil {
			_ = syscall.Kill(pid, signal) // The child may have just ended.
		}
	}
}

// retry repeats attempt until it succeeds, ctx ends, or startTimeout passes. It returns the last attempt's error.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := attempt(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// accepts returns a check that succeeds if a TCP connection to address can be opened.
func accepts(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
