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
	minSizeLimit     = 1 << 10 // the lowest item size limit that memcached accepts
	defaultSizeLimit = 1 << 20 // memcached's default, assumed for a server that does not report its limit
	maxSizeLimit     = 1 << 30 // the highest item size limit that memcached accepts
	// itemOverhead is the size of memcached's and recod's headers, which count towards the limit.
	itemOverhead = 80 + stampedHeaderBytes
)

// sizeLimit is what is known about one server's item size limit, which memcached's -I flag sets.
type sizeLimit struct {
	bytes atomic.Int64 // 0 while the limit is unknown
	asked atomic.Bool  // whether the server has been asked since it last failed

	// tried is closed once the server has been asked, or has failed.
	tried     chan struct{}
	markTried func()
}

func newSizeLimit() *sizeLimit {
	tried := make(chan struct{})
	return &sizeLimit{tried: tried, markTried: sync.OnceFunc(func() { close(tried) })}
}

// reset discards the limit after a failure, since the server may have restarted with a different limit.
func (l *sizeLimit) reset() {
	l.bytes.Store(0)
	l.asked.Store(false)
	l.markTried()
}

// Fits implements store.Store. Outside a daemon, Fits waits to learn the limits of the key's servers, so that a load is
// refused before it writes anything. In a daemon Fits never waits, since the caller may be serving a request. There the
// first read asks for the limit.
func (s *cluster) Fits(key store.Key, v store.Value) error {
	replicas := s.replicasOf(0, key)
	if !s.serving && itemOverhead+len(replicas[0].key)+len(v.Bytes) > minSizeLimit {
		for _, r := range replicas {
			s.askLimitOnce(r.server)
			<-s.limits[r.server].tried
		}
	}
	return s.fitsKnownLimits(replicas, v)
}

// fitsKnownLimits checks a value against max_value and the servers' limits that are known so far. Skipping an unknown
// limit is safe, because a server that refuses a value for storage keeps the old value.
func (s *cluster) fitsKnownLimits(replicas []*replica, v store.Value) error {
	limit := cmp.Or(s.maxValue, maxSizeLimit)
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

// askLimitOnce asks a server for its limit in the background, unless the server has been asked since it last failed.
func (s *cluster) askLimitOnce(server string) {
	if asked := &s.limits[server].asked; !asked.Load() && asked.CompareAndSwap(false, true) {
		s.guard.Go(func() { s.askLimit(s.lifetime, server) })
	}
}

// askLimit asks a server for its item size limit. It uses a separate connection, since a proxy may disconnect after a
// command that the proxy does not know.
func (s *cluster) askLimit(ctx context.Context, server string) {
	limit := s.limits[server]
	defer limit.markTried()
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
	if bytes == 0 && ctx.Err() != nil { // after a timeout the limit stays unknown, and no default is assumed
		return
	}
	limit.bytes.Store(int64(cmp.Or(bytes, s.maxValue, defaultSizeLimit)))
}

// parseLimit finds the limit in the answer to `stats settings`, or returns 0.
func parseLimit(answer io.Reader) int {
	lines := bufio.NewScanner(answer)
	for lines.Scan() && strings.HasPrefix(lines.Text(), "STAT ") {
		text, found := strings.CutPrefix(lines.Text(), "STAT item_size_max ")
		if bytes, err := strconv.Atoi(text); found && err == nil && bytes >= minSizeLimit {
			return bytes
		}
	}
	return 0
}
