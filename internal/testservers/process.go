// Package testservers runs real servers, such as memcached, Redis and HBase, on loopback, for the tests and the
// example cluster. Each keeps its files in a directory that its caller gives it.
package testservers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// ErrNotInstalled is the error of a server that this machine does not have.
var ErrNotInstalled = errors.New("is not installed")

const startTimeout = 3 * time.Minute // HBase takes 15 seconds on two idle cores

// Process is one server, which can be made to fail.
type Process struct {
	// Address is where clients connect: for HBase, its ZooKeeper.
	Address string

	dir     string
	command []string
	ready   func(context.Context) error

	process *os.Process
	exited  chan struct{}
}

func start(dir, address string, ready func(context.Context) error, command ...string) (*Process, error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, fmt.Errorf("%s %w", command[0], ErrNotInstalled)
	}
	p := &Process{Address: address, dir: dir, command: command, ready: ready}
	return p, p.Restart()
}

// Restart starts the server, after killing it if it runs, and returns once it answers.
// It has the same address and files as before.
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
	starting.Lock()
	err = command.Start()
	starting.Unlock()
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	p.process = command.Process
	p.exited = exited
	alive, died := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait() // it only ever ends by a signal or a fault, which its log tells of
		died()
		close(exited)
	}()
	if err := until(alive, p.ready); err != nil {
		p.Kill()
		said := p.Log()
		return fmt.Errorf("%s did not start: %w; its log ends:\n%s", p.command[0], err, said[max(0, len(said)-4096):])
	}
	return nil
}

// Kill ends the server without warning.
func (p *Process) Kill() {
	if p.process != nil {
		_ = p.process.Kill() // which fails only if it has ended
		<-p.exited
	}
}

// Log returns what the server has printed since it was last started.
func (p *Process) Log() string {
	said, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(said)
}

// Freeze stops the server in its tracks. Its connections stay open, and new ones are accepted.
// It must be running.
func (p *Process) Freeze() {
	if p.process.Signal(syscall.SIGSTOP) == nil {
		_, _ = syscall.Wait4(p.process.Pid, nil, syscall.WUNTRACED, nil) // its threads take a moment to stop
	}
}

// Thaw undoes Freeze.
func (p *Process) Thaw() { _ = p.process.Signal(syscall.SIGCONT) }

// until repeats attempt until it succeeds.
func until(ctx context.Context, attempt func(context.Context) error) error {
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

func accepts(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
