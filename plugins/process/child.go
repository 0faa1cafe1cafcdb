package process

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/recod/recod/plugins/host"
)

// handshakeLine is how a plugin tells go-plugin where it listens. It names the network, so that it does not
// match a row of data that the plugin prints.
var handshakeLine = regexp.MustCompile(`^\d+\|\d+\|(unix|tcp)\|`)

// child is a plugin's process. It implements go-plugin's runner.Runner. The default runner would hand the
// plugin recod's standard input, leave the plugin's children behind, and fail if the plugin printed a line.
type child struct {
	cmd            *exec.Cmd
	stdout, stderr host.Lines

	// The pipe passes only the handshake line of the plugin's output on to go-plugin.
	handshakeIn  *io.PipeReader
	handshakeOut *io.PipeWriter
	shookHands   atomic.Bool

	kill   context.CancelFunc // ends the process and its children, at any time
	exited chan struct{}
	exit   error // set before exited is closed
}

func newChild(c *config, log *host.Log) *child {
	p := &child{exited: make(chan struct{})}
	life, kill := context.WithCancel(context.Background())
	p.cmd = exec.CommandContext(life, c.program, c.args...)
	p.kill = kill
	p.cmd.Env = slices.Clone(c.env)
	p.cmd.Dir = c.dir
	p.cmd.SysProcAttr = attributes()
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = 100 * time.Millisecond // the plugin's children may hold its output open

	p.handshakeIn, p.handshakeOut = io.Pipe()
	p.stderr.Each = log.Print
	p.stdout.Each = func(line []byte) {
		if handshakeLine.Match(line) && !p.shookHands.Swap(true) {
			_, _ = fmt.Fprintf(p.handshakeOut, "%s\n", line)
		} else {
			log.Print(line)
		}
	}
	return p
}

func (p *child) Start(context.Context) error {
	// Nothing is written to the plugin's input. The input ends when recod ends, even by a crash, which tells the plugin to exit.
	if _, err := p.cmd.StdinPipe(); err != nil {
		return err
	}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = p.cmd.Wait()
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // the plugin's children; fails only if none is left
		p.stdout.Flush()
		p.exit = fmt.Errorf("the process ended (%v)%s", p.cmd.ProcessState, p.stderr.LastLineClause())
		_ = p.handshakeOut.Close()
	}()
	return <-started
}

func (p *child) Kill(context.Context) error {
	p.kill()
	return nil
}

func (p *child) Wait(context.Context) error {
	<-p.exited
	return p.exit
}

func (p *child) Stdout() io.ReadCloser { return p.handshakeIn }

func (p *child) Stderr() io.ReadCloser { return io.NopCloser(strings.NewReader("")) }

func (p *child) Name() string { return p.cmd.Path }

func (p *child) ID() string {
	if p.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (*child) Diagnose(context.Context) string { return "" }

func (*child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
