package server

import (
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/recod/recod/engine"
)

// pollInterval is how often the rule files are read and compared. They are small, and unlike change notifications
// polling works for saves by rename, swapped links and network file systems alike.
const pollInterval = 250 * time.Millisecond

// reloader keeps an engine's rules in step with their files. The engine logs how each reload went.
type reloader struct {
	engine *engine.Engine
	mu     sync.Mutex
}

// watch reloads the rules when their files change and at each hangup, until ctx ends.
func (r *reloader) watch(ctx context.Context, hangups <-chan os.Signal, onHangup func()) {
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			onHangup()
			_ = r.engine.Reload(ctx)
		case <-ticks:
			r.reloadIfChanged(ctx)
		}
	}
}

func (r *reloader) reloadIfChanged(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.engine.Changed() {
		_ = r.engine.Reload(ctx)
	}
}

// before returns a handler that loads any saved edit before it passes a request to next.
func (r *reloader) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.reloadIfChanged(request.Context())
		next.ServeHTTP(w, request)
	})
}
