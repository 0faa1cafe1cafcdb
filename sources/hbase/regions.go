package hbase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"
	"github.com/tsuna/gohbase/region"
)

// minLookupInterval is the least time between lookups of a region whose calls keep failing.
const minLookupInterval = 100 * time.Millisecond

// location is a region, and the server that hosted the region when it was looked up.
type location struct {
	region      hrpc.RegionInfo
	start, stop string // an empty stop is the end of the table
	server      string
	foundAt     time.Time
	stale       atomic.Bool // a call has failed, so the location may be out of date
}

func newLocation(r hrpc.RegionInfo, server string) *location {
	return &location{region: r, start: string(r.StartKey()), stop: string(r.StopKey()), server: server, foundAt: time.Now()}
}

func (l *location) endsAfter(row string) bool { return l.stop == "" || row < l.stop }

// markStale makes a later call look the region up again, since the region may have moved or split.
func (l *location) markStale() { l.stale.Store(true) }

// usable reports whether a location, which may be nil, can be used without a new lookup. A stale location stays usable
// until it is minLookupInterval old.
func (l *location) usable() bool {
	return l != nil && (!l.stale.Load() || time.Since(l.foundAt) < minLookupInterval)
}

// regions caches the locations of a table's regions.
type regions struct {
	mu     sync.RWMutex
	sorted []*location // by start row, with no overlaps
}

// find returns the cached location of a row, or nil.
func (r *regions) find(row string) *location {
	r.mu.RLock()
	defer r.mu.RUnlock()
	at, exact := slices.BinarySearchFunc(r.sorted, row, func(l *location, row string) int { return strings.Compare(l.start, row) })
	if !exact {
		at--
	}
	if at < 0 || !r.sorted[at].endsAfter(row) {
		return nil
	}
	return r.sorted[at]
}

// add caches a location, and removes any cached locations that overlap it.
func (r *regions) add(found *location) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sorted = slices.DeleteFunc(r.sorted, func(old *location) bool { return old.endsAfter(found.start) && found.endsAfter(old.start) })
	r.sorted = append(r.sorted, found)
	slices.SortFunc(r.sorted, func(a, b *location) int { return strings.Compare(a.start, b.start) })
}

// serverOf returns the server whose circuit breaker and concurrency limit apply to a call for a row. If the row's
// region is not known yet, serverOf returns the ZooKeeper quorum.
func (c *client) serverOf(row string) string {
	if loc := c.regions.find(row); loc != nil {
		return loc.server
	}
	return c.quorum
}

// locate returns the location of a row, from the cache or from hbase:meta. Lookups run one at a time, so that the rows
// of one region share a single lookup.
func (c *client) locate(ctx context.Context, row string) (*location, error) {
	if loc := c.regions.find(row); loc.usable() {
		return loc, nil
	}
	meta, err := c.findMeta(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case c.lookupLock <- struct{}{}:
		defer func() { <-c.lookupLock }()
	case <-ctx.Done():
		return nil, outage{ctx.Err()}
	}
	if loc := c.regions.find(row); loc.usable() {
		return loc, nil
	}
	if !meta.usable() {
		return nil, transient{fmt.Errorf("hbase:meta does not answer at %s", meta.server)}
	}
	loc, err := c.lookUp(ctx, meta, row)
	if err != nil {
		return nil, err
	}
	c.regions.add(loc)
	return loc, nil
}

// lookUp reads the location of a row from hbase:meta. The rows of hbase:meta are named TABLE,START,ID, and a colon
// sorts after any ID. So a reverse scan from "TABLE,ROW,:" finds the row's region first.
func (c *client) lookUp(ctx context.Context, meta *location, row string) (*location, error) {
	answer, err := c.sendTo(ctx, meta, func() (hrpc.Call, error) {
		return hrpc.NewScanRangeStr(ctx, "hbase:meta", c.table+","+row+",:", c.table,
			hrpc.Families(map[string][]string{"info": nil}), hrpc.Reversed(), hrpc.NumberOfRows(1), hrpc.CloseScanner())
	})
	if err != nil {
		return nil, err
	}
	response := answer.(*pb.ScanResponse)
	if len(response.Results) == 0 && !response.GetMoreResultsInRegion() {
		return nil, outage{fmt.Errorf("table not found: %s", c.table)}
	}
	loc, err := parseLocation(response.Results)
	if err != nil {
		return nil, transient{fmt.Errorf("hbase:meta has no usable entry for the row %.100q: %.200s", row, err.Error())}
	}
	if row < loc.start || !loc.endsAfter(row) {
		return nil, transient{fmt.Errorf("hbase:meta has no region for the row %.100q", row)}
	}
	return loc, nil
}

func parseLocation(rows []*pb.Result) (_ *location, err error) {
	if len(rows) == 0 {
		return nil, errors.New("the region lookup timed out on the server")
	}
	defer func() {
		if cause := recover(); cause != nil { // gohbase does not check the length of a cell
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	found, server, err := region.ParseRegionInfo(hrpc.ToLocalResult(rows[0]))
	if err != nil {
		return nil, err
	}
	return newLocation(found, server), nil
}
