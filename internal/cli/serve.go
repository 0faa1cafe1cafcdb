package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/server"
)

// daemonFlags are those of serve and demo.
type daemonFlags struct {
	server.Config
	tokenFile, logFormat string
}

func (f *daemonFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Listen, "listen", "127.0.0.1:8080", "the `ADDRESS` of the public API")
	flags.StringVar(&f.Admin, "admin", "127.0.0.1:8081", "the `ADDRESS` of the probes, metrics and pprof")
	flags.StringVar(&f.tokenFile, "admin-token-file", "", "a `FILE` with the admin listener's bearer token, instead of $RECOD_ADMIN_TOKEN")
	flags.StringVar(&f.logFormat, "log-format", "text", "the `FORMAT` of the log: text or json")
}

func (a *app) serve() *cobra.Command {
	var f daemonFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long: `Run the daemon. It reloads when a rule file changes, and on SIGHUP; rules with mistakes
leave the running ones in force. On SIGTERM it finishes the requests under way, and stops.`,
		Example: "  recod serve -r rules/ --listen 127.0.0.1:8080",
		Args:    takes(0, 0),
		RunE:    func(command *cobra.Command, _ []string) error { return a.runDaemon(command.Context(), f) },
	}
	f.register(command)
	return command
}

func (a *app) runDaemon(ctx context.Context, f daemonFlags) error {
	switch f.logFormat {
	case "text":
		f.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
	case "json":
		f.Logger = slog.New(slog.NewJSONHandler(a.stderr, nil))
	default:
		return usagef("--log-format is text or json, not %q", f.logFormat)
	}
	f.AdminToken = os.Getenv("RECOD_ADMIN_TOKEN")
	if f.tokenFile != "" {
		token, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return fmt.Errorf("--admin-token-file: %w", err)
		}
		if f.AdminToken = strings.TrimSpace(string(token)); f.AdminToken == "" {
			return fmt.Errorf("--admin-token-file: %s is empty", f.tokenFile)
		}
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	f.Rules, f.DataDir, f.Hangups = a.rules, a.dataDir, hangups
	return server.Run(ctx, f.Config)
}
