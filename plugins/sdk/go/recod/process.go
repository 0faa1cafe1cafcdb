//go:build !wasip1

package recod

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// frozenAfter is how long a call may go on once recod has stopped waiting for it.
const frozenAfter = 5 * time.Second

// stderr is the real standard error. go-plugin replaces os.Stderr with a pipe whose contents are lost on exit.
var stderr = os.Stderr

// Serve answers recod's calls until recod stops the plugin or ends. If a call goes on for five seconds past the
// deadline of its [Batch.Context], the process exits, and recod starts another.
func Serve() {
	if plugin.run == nil {
		exit("recod.Register was not called before recod.Serve")
	}
	if os.Getenv("RECOD_PLUGIN") == "" {
		exit("this is a plugin, which recod runs; try: recod plugin inspect " + os.Args[0])
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		exit("recod has ended")
	}()
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: goplugin.HandshakeConfig{ProtocolVersion: version, MagicCookieKey: "RECOD_PLUGIN", MagicCookieValue: "1"},
		Plugins:         goplugin.PluginSet{"plugin": service{}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...) // recod bounds what it sends
		},
	})
}

func exit(why string) {
	_, _ = fmt.Fprintln(stderr, why)
	os.Exit(1)
}

// service is the server's half of a goplugin.GRPCPlugin.
type service struct {
	goplugin.NetRPCUnsupportedPlugin
	goplugin.GRPCPlugin
}

func (service) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "recod.plugin.v1.Plugin",
		Methods:     []grpc.MethodDesc{{MethodName: "Describe", Handler: handleDescribe}, {MethodName: "Run", Handler: handleRun}},
	}, nil)
	return nil
}

//nolint:revive // gRPC sets the order of the parameters.
func handleDescribe(_ any, _ context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	return wrapperspb.Bytes([]byte(plugin.description)), receive(&emptypb.Empty{})
}

//nolint:revive // As above.
func handleRun(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var message wrapperspb.BytesValue
	if err := receive(&message); err != nil {
		return nil, err
	}
	if deadline, ok := ctx.Deadline(); ok {
		defer time.AfterFunc(time.Until(deadline)+frozenAfter, func() { exit("a call has frozen") }).Stop()
	}
	batch := alignedBytes(len(message.GetValue()))
	copy(batch, message.GetValue())
	return wrapperspb.Bytes(new(Batch).answer(ctx, batch)), nil
}
