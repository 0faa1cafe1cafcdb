package memcached

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/sources/store"
)

const (
	leastLimit = 1 << 10 // that memcached can be given
	usualLimit = 1 << 20
	mostLimit  = 1 << 30
	// itemOverhead is the headers, which count towards the limit.
	itemOverhead = 80 + stampedHeader
)

// sizeLimit is what is known of one server's limit on an item, its -I.
type sizeLimit struct {
	bytes atomic.Int64 // 0 while it is unknown
	asked atomic.Bool  // since the server last failed, and so may have restarted with another

	// tried is closed once the server has been asked, or has failed.
	tried  chan struct{}
	endTry func()
}

func newSizeLimit() *sizeLimit {
	tried := make(chan struct{})
	return &sizeLimit{tried: tried, endTry: sync.OnceFunc(func() { close(tried) })}
}

func (l *sizeLimit) forget() {
	l.bytes.Store(0)
	l.asked.Store(false)
	l.endTry()
}

// Fits waits for the limit of a server that has not been called yet, so that a load is refused before it writes.
// In a daemon it does not wait, since a page may be its caller. There the first read asks for the limit.
func (s *cluster) Fits(key store.Key, v store.Value) error {
	replicas := s.replicasOf(0, key)
	if !s.serving && itemOverhead+len(replicas[0].key)+len(v.Bytes) > leastLimit {
		for _, r := range replicas {
			s.askLimitOnce(r.server)
			<-s.limits[r.server].tried
		}
	}
	return s.fitsKnownLimits(replicas, v)
}

// fitsKnownLimits passes a value whose servers' limits are unknown. A server that refuses it keeps the old one.
func (s *cluster) fitsKnownLimits(replicas []*replica, v store.Value) error {
	limit := cmp.Or(s.maxValue, mostLimit)
	setBy := "max_value"
	for _, r := range replicas {
		if own := int(s.limits[r.server].bytes.Load()); own != 0 && own < limit {
			limit = own
			setBy = "the item size limit (-I) of " + r.server
		}
	}
	if room := limit - itemOverhead - len(replicas[0].key); len(v.Bytes) > room {
		return fmt.Errorf("%w: it has %d bytes, and %s leaves room for %d", store.ErrTooLarge, len(v.Bytes), setBy, room)
	}
	return nil
}

// askLimitOnce asks a server in the background, unless it has been asked since it last failed.
func (s *cluster) askLimitOnce(server string) {
	if asked := &s.limits[server].asked; !asked.Load() && asked.CompareAndSwap(false, true) {
		s.guard.Go(func() { s.askLimit(s.lifetime, server) })
	}
}

// askLimit has a connection of its own, since a proxy may hang up on a command that it does not know.
func (s *cluster) askLimit(ctx context.Context, server string) {
	limit := s.limits[server]
	defer limit.endTry()
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "stats settings\r\n"); err != nil {
		return
	}
	bytes := parseLimit(conn)
	if bytes == 0 && ctx.Err() != nil { // a silent server has not declined to tell
		return
	}
	limit.bytes.Store(int64(cmp.Or(bytes, s.maxValue, usualLimit)))
}

// parseLimit finds the limit in the answer to `stats settings`, or returns 0.
func parseLimit(answer io.Reader) int {
	lines := bufio.NewScanner(answer)
	for lines.Scan() && strings.HasPrefix(lines.Text(), "STAT ") {
		text, found := strings.CutPrefix(lines.Text(), "STAT item_size_max ")
		if bytes, err := strconv.Atoi(text); found && err == nil && bytes >= leastLimit {
			return bytes
		}
	}
	return 0
}
