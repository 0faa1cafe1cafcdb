package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/cmd/recod/internal/server"
)

// defaultDrainDelay outlasts HAProxy's default health check, which takes up to 6 s to notice an unready node.
// It also ends before the 10 s after which `docker stop` kills a container.
const defaultDrainDelay = 7 * time.Second

// daemonFlags are the flags that serve and demo share.
type daemonFlags struct {
	server.Config
	tokenFile, adminTokenFile, writeTokenFile, metricsTokenFile string
	logFormat                                                   string
	servedSample                                                percentFlag
}

func (f *daemonFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Listen, "listen", "127.0.0.1:8080", "the `ADDRESS` of the public API")
	flags.StringVar(&f.Admin, "admin", "127.0.0.1:8081", "the `ADDRESS` of the console, probes, metrics, pprof and the data API")
	flags.StringVar(&f.tokenFile, "token-file", "", "a `FILE` with a bearer token for the public API, instead of $RECOD_TOKEN")
	flags.StringVar(&f.adminTokenFile, "admin-token-file", "", "a `FILE` with the admin listener's bearer token, instead of $RECOD_ADMIN_TOKEN")
	flags.StringVar(&f.writeTokenFile, "write-token-file", "", "a `FILE` with a bearer token that opens only the data API, instead of $RECOD_WRITE_TOKEN")
	flags.StringVar(&f.metricsTokenFile, "metrics-token-file", "", "a `FILE` with a bearer token that opens only /metrics, instead of $RECOD_METRICS_TOKEN")
	flags.StringVar(&f.ServedLog, "served-log", "", "a `FILE` to append the served pages to, as JSON Lines")
	f.servedSample = 100
	flags.Var(&f.servedSample, "served-sample", "the `PERCENT` of the pages that go into the served log")
	flags.StringVar(&f.Node, "node", "", "the `NAME` of this node in alarms and migrations; by default HOST:PORT")
	flags.IntVar(&f.MaxRequests, "max-requests", 2000, "the most page requests under way at once, and separately the most events; more get 503")
	flags.Var((*sizeFlag)(&f.RequestMemory), "request-memory",
		"the `SIZE` that all requests may hold together, past which they get 503; by default 64MiB for each processor, from 256MiB to 1GiB")
	flags.DurationVar(&f.MaxWait, "max-wait", 20*time.Millisecond, "how long requests may keep waiting for a processor before they get 503; 0 for no limit")
	flags.DurationVar(&f.SlowLog, "slow-log", 0, "log each page or event that takes this long, with its reads and steps; 0 for none")
	flags.StringVar(&f.logFormat, "log-format", "text", "the `FORMAT` of the log: text or json")
}

func (a *app) serve() *cobra.Command {
	var f daemonFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long: `Run the daemon. It reloads when a rule file changes, and on SIGHUP. If the new rules have
errors, the current rules stay active. On SIGTERM it turns unready, and goes on serving for
--drain-delay. It then finishes the requests under way, and stops. Ctrl-C skips the delay.`,
		Example: "  recod serve -r rules/ --listen 127.0.0.1:8080",
		Args:    argumentCount(0, 0),
		RunE:    func(command *cobra.Command, _ []string) error { return a.runDaemon(command.Context(), f) },
	}
	f.register(command)
	command.Flags().BoolVar(&f.Create, "create", false, "create an embedded store that does not exist, to start from nothing")
	command.Flags().DurationVar(&f.DrainDelay, "drain-delay", defaultDrainDelay,
		"how long to go on serving after SIGTERM has failed /readyz, so that a balancer can take the node out")
	return command
}

func (a *app) runDaemon(ctx context.Context, f daemonFlags) (err error) {
	switch f.logFormat {
	case "text":
		f.Logger = slog.New(slog.NewTextHandler(a.stderr, nil))
	case "json":
		f.Logger = slog.New(slog.NewJSONHandler(a.stderr, nil))
	default:
		return usagef("--log-format must be text or json, not %q", f.logFormat)
	}
	if f.MaxRequests < 1 || f.MaxWait < 0 {
		return usagef("--max-requests must be at least 1, and --max-wait at least 0")
	}
	if f.DrainDelay < 0 {
		return usagef("--drain-delay must be at least 0")
	}
	if f.SlowLog < 0 {
		return usagef("--slow-log must be at least 0")
	}
	f.Token, err = readToken("RECOD_TOKEN", "--token-file", f.tokenFile)
	if err != nil {
		return err
	}
	f.AdminToken, err = readToken("RECOD_ADMIN_TOKEN", "--admin-token-file", f.adminTokenFile)
	if err != nil {
		return err
	}
	f.WriteToken, err = readToken("RECOD_WRITE_TOKEN", "--write-token-file", f.writeTokenFile)
	if err != nil {
		return err
	}
	f.MetricsToken, err = readToken("RECOD_METRICS_TOKEN", "--metrics-token-file", f.metricsTokenFile)
	if err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	f.ServedSample = float64(f.servedSample) / 100
	f.Rules = a.rules
	f.Kinds = a.kinds
	f.DataDir = a.dataDir
	f.Hangups = hangups
	f.LoadOptions = loadOptionsIn
	return server.Run(ctx, f.Config)
}

// readToken returns the token in a file or, if no file is named, in an environment variable.
func readToken(variable, flag, file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv(variable)), nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("%s: %s is empty", flag, file)
	}
	return token, nil
}
