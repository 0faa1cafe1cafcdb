package server

import (
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/recod/recod/engine"
)

// Rule files are small, so they are simply read again and compared. Unlike change notifications,
// that works for rename-saves, swapped links and network file systems alike.
const pollInterval = 250 * time.Millisecond

// reloader keeps an engine's rules in step with their files. The engine logs how each reload went.
type reloader struct {
	engine *engine.Engine
	mu     sync.Mutex
}

func (r *reloader) watch(ctx context.Context, hangups <-chan os.Signal, onHangup func()) {
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			onHangup()
			_ = r.engine.Reload(ctx)
		case <-ticks:
			r.catchUp(ctx)
		}
	}
}

func (r *reloader) catchUp(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.engine.Changed() {
		_ = r.engine.Reload(ctx)
	}
}

// before makes each request wait for any edit that was saved before it.
func (r *reloader) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.catchUp(request.Context())
		next.ServeHTTP(w, request)
	})
}
