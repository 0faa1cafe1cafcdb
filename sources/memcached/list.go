package memcached

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
)

var errCrawlerBusy = errors.New("its crawler is busy with something else")

// List implements store.Store. A server has only one crawler, which also does the server's own maintenance, so List
// retries while the crawler is busy.
func (s *cluster) List(ctx context.Context, visit func(store.Listing) error) error {
	const (
		maxAttempts = 600
		maxPause    = 200 * time.Millisecond
	)
	for _, server := range s.addresses {
		var err error
		for attempt := range retry.Attempts(ctx, maxPause, maxPause) {
			err = s.dump(ctx, server, visit)
			if !errors.Is(err, errCrawlerBusy) || attempt == maxAttempts {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", server, cmp.Or(ctx.Err(), err))
		}
	}
	return nil
}

// dump lists one server's keys by walking its hash table. A walk of the LRU lists would miss the keys that are read
// during the walk.
func (s *cluster) dump(ctx context.Context, server string, visit func(store.Listing) error) error {
	conn, err := (&net.Dialer{Timeout: s.Timeout}).DialContext(ctx, "tcp", server)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, "lru_crawler metadump hash\r\n"); err != nil {
		return err
	}
	lines := bufio.NewScanner(conn)
	// A large table with few keys can be silent for a while.
	for conn.SetReadDeadline(time.Now().Add(30*s.Timeout)) == nil && lines.Scan() {
		line := lines.Text()
		listing, ok := parseListing(line)
		switch {
		case line == "END":
			return nil
		case line == "OK": // memcached 1.6.43 and later start the dump with this line
			continue
		case strings.HasPrefix(line, "BUSY"), strings.HasPrefix(line, "ERROR locked"): // "locked" means that the hash table is growing
			return errCrawlerBusy
		case !ok:
			return fmt.Errorf("asked for its keys, it answers %.100q; it has to allow `lru_crawler metadump hash`, as proxies and old releases do not", line)
		}
		if err := visit(listing); err != nil {
			return err
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

// parseListing parses one line of a dump, such as "key=a%3Ab exp=-1 ...".
func parseListing(line string) (l store.Listing, ok bool) {
	fields, err := url.ParseQuery(strings.ReplaceAll(line, " ", "&"))
	if expires, _ := strconv.ParseInt(fields.Get("exp"), 10, 64); expires > 0 {
		l.Expires = time.Unix(expires, 0)
	}
	l.Name = fields.Get("key")
	return l, err == nil && l.Name != ""
}
