package server

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recod/recod/engine"
)

// admin serves the admin listener: probes, metrics, profiles, explanations, the console and the data API.
type admin struct {
	engine  *engine.Engine
	metrics prometheus.Gatherer
	data    dataAPI
	// token opens every route, writeToken only those of data, and metricsToken only /metrics. Any may be empty.
	token, writeToken, metricsToken string
	ready                           func() bool
}

// handler returns the admin routes. If a token is set, every route needs it except the two probes and the
// console's static files, which hold no data. The data API and /metrics also take tokens of their own.
func (a admin) handler() http.Handler {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", promhttp.HandlerFor(a.metrics, promhttp.HandlerOpts{}))
	guarded.HandleFunc("/debug/pprof/", pprof.Index)
	guarded.HandleFunc("/debug/pprof/profile", pprof.Profile)
	guarded.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	guarded.HandleFunc("/debug/pprof/trace", pprof.Trace)
	guarded.HandleFunc("GET "+explainPath+"{scene}", a.serveExplain)
	guarded.HandleFunc("POST "+explainPath+"{scene}", a.serveExplain)
	guarded.HandleFunc("GET "+consoleAPI+"users", a.serveUsers)
	guarded.HandleFunc("POST "+consoleAPI+"events/{event}", a.serveUserEvent)
	guarded.HandleFunc("GET "+consoleAPI+"rules", a.serveRules)
	guarded.HandleFunc("GET "+consoleAPI+"counters", a.serveCounters)
	guarded.HandleFunc("GET "+consoleAPI+"experiment", a.serveExperiment)
	guarded.HandleFunc("POST "+consoleAPI+"explain", a.serveInquiry)
	guarded.HandleFunc("POST "+consoleAPI+"compare", a.serveComparison)
	guarded.HandleFunc("POST "+consoleAPI+"patch", a.servePatch)
	guarded.HandleFunc("POST "+consoleAPI+"rebase", a.serveRebase)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !a.ready() {
			problem(w, http.StatusServiceUnavailable, "the server is starting or stopping")
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	mux.Handle("GET /console/{$}", consoleFiles())
	mux.Handle("GET /console/{file}", consoleFiles())
	mux.Handle("/", refuseCrossSite(a.token != "", requireToken(a.token, "admin", guarded)))
	metrics := requireOneOf([]string{a.metricsToken, a.token}, "the metrics token or the admin token", guarded)
	mux.Handle("/metrics", refuseCrossSite(a.token != "" || a.metricsToken != "", metrics))

	data := requireOneOf([]string{a.writeToken, a.token}, "the write token or the admin token", a.data)
	data = refuseCrossSite(a.token != "" || a.writeToken != "", data)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isDataRoute(r) {
			data.ServeHTTP(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// refuseCrossSite refuses requests that a browser sends for a page of another site. needsToken says whether next
// asks for a token.
func refuseCrossSite(needsToken bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A GET is refused too: it can start a profile, or be timed.
		if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" || sameOrigin.Check(r) != nil {
			problem(w, http.StatusForbidden, "the admin listener refuses cross-origin requests")
			return
		}
		// By DNS rebinding, a site can point its own name at 127.0.0.1 and pass as same-origin. So with no token,
		// only loopback names are served. A metrics scraper is not a browser, and may use any name.
		scraper := r.URL.Path == "/metrics" && !strings.HasPrefix(r.UserAgent(), "Mozilla/")
		if !needsToken && !scraper && !isDirect(r) {
			problem(w, http.StatusForbidden, "with no token set, the admin listener answers only to localhost or a loopback address, and not through a proxy")
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
