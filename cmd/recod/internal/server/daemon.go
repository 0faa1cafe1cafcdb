package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"github.com/recod/recod/cmd/recod/internal/alarm"
	"github.com/recod/recod/cmd/recod/internal/gcpace"
	"github.com/recod/recod/cmd/recod/internal/http1"
	"github.com/recod/recod/cmd/recod/internal/inputs"
	"github.com/recod/recod/cmd/recod/internal/otlp"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/engine/erase"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/kind"
)

const (
	readTimeout  = 10 * time.Second
	writeTimeout = 5 * time.Second
	idleTimeout  = 2 * time.Minute
	// stopTimeout is how long requests under way may take once the daemon is told to stop.
	stopTimeout = 20 * time.Second
)

// Config configures the daemon.
type Config struct {
	Rules         []string
	Kinds         []kind.Kind
	DataDir       string
	Listen, Admin string
	// Create lets the daemon create an embedded store that does not exist.
	Create bool
	// Token guards the public listener, and AdminToken the admin listener. WriteToken opens only the data API, and
	// MetricsToken only /metrics. Any may be empty.
	Token, AdminToken, WriteToken, MetricsToken string
	// LoadOptions reads the options of a posted file from its query string.
	LoadOptions func(url.Values) (data.LoadOptions, error)
	Logger      *slog.Logger
	// Node names the daemon in alarms and migrations. The default is its host and port.
	Node string
	// Requests are refused past any of these three limits. A RequestMemory of 0 is the engine's default.
	MaxRequests   int
	MaxWait       time.Duration
	RequestMemory int64
	// DrainDelay is how long the daemon goes on serving after SIGTERM has made it unready.
	DrainDelay time.Duration
	// ServedLog is the file that served pages are appended to, or empty. ServedSample is the share that is logged, from 0 to 1.
	ServedLog    string
	ServedSample float64
	// SlowLog, unless it is 0, is how long a page or an event may take before it is logged with its reads and steps.
	SlowLog time.Duration
	// Hangups receives SIGHUP, which reloads the rules even if they have not changed, and reopens the served log.
	Hangups <-chan os.Signal
	// ReloadBeforeRequests checks the rule files before every request, so that the next request shows an edit.
	ReloadBeforeRequests bool
	// Alongside, if not nil, runs while the daemon serves, and must return when ctx ends.
	Alongside func(ctx context.Context, e *engine.Engine)
	// Started, if not nil, is called with the listeners' addresses once requests are being accepted.
	Started func(public, admin net.Addr)
}

// Run serves until ctx ends or a signal stops it, and then finishes the requests under way.
func Run(ctx context.Context, c Config) (err error) {
	if err := checkAdminAccess(c); err != nil {
		return err
	}
	life := &lifecycle{drainDelay: c.DrainDelay, logger: c.Logger}
	ctx, cancel := life.untilStopped(ctx)
	defer cancel()
	if c.Node == "" {
		host, _ := os.Hostname()
		_, port, _ := net.SplitHostPort(c.Listen)
		c.Node = host + ":" + port
	}
	// An erasure must find the daemon from before it loads a saved cache until after it has saved the cache again.
	inbox := &erase.Inbox{DataDir: c.DataDir}
	_ = inbox.Open() // If the data directory does not exist yet, there is no cache to load.
	defer inbox.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	traces, err := otlp.Start(ctx, c.Node, c.Logger, registry)
	if err != nil {
		return err
	}
	defer traces.Stop() // after the engine has closed, since that ends the last store calls
	e, err := engine.Open(engine.Options{
		Rules: c.Rules, Kinds: c.Kinds, DataDir: c.DataDir, DataMustExist: !c.Create, Logger: c.Logger, Metrics: registry, Node: c.Node,
		RequestMemory: c.RequestMemory, DeferIndexes: true,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if err := errors.Join(os.MkdirAll(c.DataDir, 0o750), inbox.Open()); err != nil {
		c.Logger.Warn("recod erase cannot reach this daemon, so erase users through its admin listener", "error", err)
	}

	var log *journal.ServedLog
	if c.ServedLog != "" {
		log, err = journal.OpenServedLog(c.ServedLog, c.ServedSample, c.DataDir, c.Logger, registry)
		if err != nil {
			return fmt.Errorf("--served-log: %w", err)
		}
		defer func() { err = errors.Join(err, log.Close()) }()
	}

	if err := checkFree(ctx, c.Listen, "--listen"); err != nil {
		return err
	}
	adminListener, err := listen(ctx, c.Admin, "--admin")
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	rules := &reloader{engine: e}
	adminRoutes := admin{
		engine: e, metrics: registry, data: newDataAPI(ctx, e, c),
		token: c.AdminToken, writeToken: c.WriteToken, metricsToken: c.MetricsToken,
		ready: func() bool { return life.ready() && ctx.Err() == nil },
	}.handler()
	if c.ReloadBeforeRequests {
		adminRoutes = rules.before(adminRoutes)
	}
	adminRoutes = follower{tracer: traces.Tracer, propagator: traces.Propagator, routeOf: adminRoute}.before(adminRoutes)
	admin := newAdminServer(adminRoutes, c.Logger)
	refusals := newRefusals(e.Metrics().Refusals)
	reportMemory(e.Memory(), registry)
	bounded := func(l net.Listener) *listener {
		// Pages and events can each have MaxRequests, and a proxy keeps idle connections too.
		maxConnections := max(limit.Connections, 5*int64(c.MaxRequests))
		return &listener{
			Listener: l, answers: e.Memory(), arrivals: memory.NewBudget(e.Memory().Share()),
			maxConnections: maxConnections, writeTimeout: writeTimeout, refusals: refusals,
		}
	}
	group.Go(func() error {
		inbox.Serve(ctx, e.Forget)
		return nil
	})
	group.Go(func() error { return serve(admin, bounded(adminListener)) })

	// Probes and erasures are answered during the build. The public port stays closed, so that no proxy sends pages to it.
	if e.BuildIndexes(ctx) != nil {
		c.Logger.Info("stopping")
		return errors.Join(admin.Close(), group.Wait())
	}
	publicListener, err := listen(ctx, c.Listen, "--listen")
	if err != nil {
		cancel()
		return errors.Join(err, admin.Close(), group.Wait())
	}
	defer publicListener.Close()
	var publicRoutes http.Handler = api{e, eventAccess(c.Token, publicListener.Addr()), log}
	if c.ReloadBeforeRequests {
		publicRoutes = rules.before(publicRoutes)
	}
	publicRoutes = newAdmission(c, refusals, registry).before(requireToken(c.Token, "API", publicRoutes))
	publicRoutes = follower{traces.Tracer, traces.Propagator, newSlowLog(c.SlowLog, c.Logger), publicRoute}.before(publicRoutes)
	public := newPublicServer(life.before(publicRoutes), c.Logger)
	group.Go(func() error {
		alarm.New(e, c.Node, registry, c.Logger).Run(ctx)
		return nil
	})
	group.Go(func() error {
		gcpace.Run(ctx)
		return nil
	})
	group.Go(func() error {
		inputs.Run(ctx, e, c.DataDir, c.Logger)
		return nil
	})
	if c.Alongside != nil {
		group.Go(func() error {
			c.Alongside(ctx, e)
			return nil
		})
	}
	group.Go(func() error { return serve(public, bounded(publicListener)) })
	life.serving.Store(true)
	c.Logger.Info("serving", "listen", publicListener.Addr().String(), "admin", adminListener.Addr().String())
	if c.Started != nil {
		c.Started(publicListener.Addr(), adminListener.Addr())
	}

	rules.watch(ctx, c.Hangups, func() {
		if log == nil {
			return
		}
		if err := log.Reopen(); err != nil {
			c.Logger.Error("the served log cannot be reopened", "error", err)
		}
	})
	c.Logger.Info("stopping")
	return errors.Join(stop(ctx, public), admin.Close(), group.Wait())
}

func eventAccess(token string, public net.Addr) access {
	switch {
	case token != "":
		return tokenHolders
	case public.(*net.TCPAddr).IP.IsLoopback():
		return localPrograms
	}
	return nobody
}

// checkAdminAccess returns an error if the admin listener would be open to more than its tokens promise.
func checkAdminAccess(c Config) error {
	if c.WriteToken != "" && (c.WriteToken == c.Token || c.WriteToken == c.AdminToken) {
		return errors.New("the write token must open nothing but the data API, so it must differ from the API token and the admin token")
	}
	if c.MetricsToken != "" && slices.Contains([]string{c.Token, c.AdminToken, c.WriteToken}, c.MetricsToken) {
		return errors.New("the metrics token must open nothing but /metrics, so it must differ from the other tokens")
	}
	address, err := net.ResolveTCPAddr("tcp", c.Admin)
	if err != nil {
		return fmt.Errorf("--admin: %w", err)
	}
	if !address.IP.IsLoopback() && c.AdminToken == "" {
		return fmt.Errorf("the admin address %s is not loopback, so it needs a token: set RECOD_ADMIN_TOKEN, or give --admin-token-file", c.Admin)
	}
	return nil
}

func listen(ctx context.Context, address, flag string) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return l, nil
}

// checkFree fails if an address cannot be listened on, so that the mistake shows before a long build of the indexes.
func checkFree(ctx context.Context, address, flag string) error {
	l, err := listen(ctx, address, flag)
	if err != nil {
		return err
	}
	return l.Close()
}

// httpServer is what the daemon needs of the server of either listener. It must be given a *listener to serve.
type httpServer interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
	Close() error
}

// newPublicServer returns a server that spends little on each request.
func newPublicServer(handler http.Handler, logger *slog.Logger) httpServer {
	return &http1.Server{
		Handler:        identify(handler, logger),
		ConnContext:    withConn,
		ConnState:      trackState,
		ReadTimeout:    readTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: limit.RequestBytes,
		Logger:         logger,
	}
}

// newAdminServer returns net/http's server, since admin routes stream their answers and change their deadlines.
func newAdminServer(handler http.Handler, logger *slog.Logger) httpServer {
	return &http.Server{
		Handler:        identify(handler, logger),
		ConnContext:    withConn,
		ConnState:      trackState,
		ReadTimeout:    readTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: limit.RequestBytes,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelError),
	}
}

func serve(server httpServer, l *listener) error {
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func stop(ctx context.Context, server httpServer) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("some requests did not finish: %w", err), server.Close())
	}
	return nil
}
