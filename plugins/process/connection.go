package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
)

const (
	describeMethod = "/recod.plugin.v1.Plugin/Describe"
	runMethod      = "/recod.plugin.v1.Plugin/Run"

	// stopTimeout is how long a plugin has to exit before it is killed.
	stopTimeout = time.Second
	// envelopeBytes is room for what protobuf puts around a message.
	envelopeBytes = 16
)

var handshake = goplugin.HandshakeConfig{ProtocolVersion: abi.Version, MagicCookieKey: "RECOD_PLUGIN", MagicCookieValue: "1"}

// connection is one run of a plugin's program.
type connection struct {
	*child
	client      *goplugin.Client
	conn        *grpc.ClientConn
	socketDir   string
	description []byte
	answered    atomic.Bool // whether any call has had a reply
}

// connect starts the program, and returns once the plugin has described itself.
func connect(ctx context.Context, c *config, log *host.Log) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.startTimeout)
	defer cancel()
	p := &connection{child: newChild(c, log)}
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: handshake, Plugins: goplugin.PluginSet{}, AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		RunnerFunc: func(_ hclog.Logger, protocol *exec.Cmd, socketDir string) (runner.Runner, error) {
			p.cmd.Env = append(p.cmd.Env, protocol.Env...)
			p.socketDir = socketDir
			return p.child, nil
		},
		SkipHostEnv: true, StartTimeout: 2 * c.startTimeout, Logger: hclog.NewNullLogger(),
		// Once it serves, a plugin in Go sends what it prints through gRPC.
		SyncStdout: &host.Lines{Each: log.Print}, SyncStderr: &host.Lines{Each: log.Print},
		GRPCDialOptions: []grpc.DialOption{grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limit.PluginMessageBytes + envelopeBytes))},
	})

	// go-plugin's own timeout covers only the first line, and a plugin can freeze after that.
	cancelKill := context.AfterFunc(ctx, p.kill)
	client, err := p.client.Client()
	if err == nil {
		p.conn = client.(*goplugin.GRPCClient).Conn
		p.description, err = p.describe(ctx)
	}
	inTime := cancelKill()
	if inTime && err == nil {
		return p, nil
	}
	p.kill()
	p.stop()
	hint := "its output is in the log"
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		err = ctx.Err()
	case !inTime && !p.shookHands.Load():
		err = fmt.Errorf("it did not print its handshake line within %v%s", c.startTimeout, p.stderr.LastLineClause())
		hint = "raise start_timeout, or check that the program starts its server and flushes its output"
	case !inTime:
		err = fmt.Errorf("it did not send its description within %v%s", c.startTimeout, p.stderr.LastLineClause())
	case p.cmd.Process == nil:
		hint = `it must be a program for this machine: a script needs its interpreter before it, and a WASM module goes under "wasm"`
	case !p.shookHands.Load():
		err = p.exit
		hint = cmp.Or(c.exitHint, hint)
	}
	return nil, suggest.WithHint(fmt.Errorf("%w: %w", host.ErrNotStarted, err), hint)
}

func (p *connection) describe(ctx context.Context) ([]byte, error) {
	var description wrapperspb.BytesValue
	err := p.conn.Invoke(ctx, describeMethod, &emptypb.Empty{}, &description)
	return description.GetValue(), explain(err)
}

func (p *connection) run(ctx context.Context, x abi.Exchange) error {
	batch := wrapperspb.Bytes(make([]byte, x.Size()))
	x.Put(batch.GetValue())
	var reply wrapperspb.BytesValue
	err := explain(p.conn.Invoke(ctx, runMethod, batch, &reply))
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if err == nil {
		p.answered.Store(true)
		err = x.Read(reply.GetValue())
	}
	if deadline, _ := ctx.Deadline(); err != nil && time.Until(deadline) <= 0 { // whatever error the plugin gave
		return host.ErrTimeout
	}
	return err
}

// explain turns a gRPC error into an error of package host, where there is one for it.
func explain(err error) error {
	switch s := status.Convert(err); s.Code() {
	case codes.OK:
		return nil
	case codes.DeadlineExceeded:
		return host.ErrTimeout
	case codes.Unavailable:
		return fmt.Errorf("the plugin's process does not answer: %.500s", s.Message())
	default:
		return fmt.Errorf("%w (%v): %.500s", host.ErrCallFailed, s.Code(), s.Message())
	}
}

// stop asks the process to exit, and kills it after stopTimeout. go-plugin alone would wait for ever on a frozen process.
func (p *connection) stop() {
	defer time.AfterFunc(stopTimeout, p.kill).Stop()
	p.client.Kill()
	if p.socketDir != "" {
		_ = os.RemoveAll(p.socketDir) // go-plugin leaves it if the program could not be run
	}
}
