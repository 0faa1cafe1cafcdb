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

// lookUpEvery is the least time between look-ups of a region whose calls keep failing.
const lookUpEvery = 100 * time.Millisecond

// location is a region, and the server that had it when it was looked up.
type location struct {
	region      hrpc.RegionInfo
	start, stop string // an empty stop is the end of the table
	server      string
	foundAt     time.Time
	doubted     atomic.Bool
}

func newLocation(r hrpc.RegionInfo, server string) *location {
	return &location{region: r, start: string(r.StartKey()), stop: string(r.StopKey()), server: server, foundAt: time.Now()}
}

func (l *location) endsAfter(row string) bool { return l.stop == "" || row < l.stop }

// doubt has the region looked up again, since it may have moved or split.
func (l *location) doubt() { l.doubted.Store(true) }

func (l *location) trusted() bool {
	return l != nil && (!l.doubted.Load() || time.Since(l.foundAt) < lookUpEvery)
}

// regions is the known locations of a table's regions.
type regions struct {
	mu     sync.RWMutex
	sorted []*location
}

// find returns the location of a row, or nil.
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

// add puts a location in the place of any that it overlaps.
func (r *regions) add(found *location) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sorted = slices.DeleteFunc(r.sorted, func(old *location) bool { return old.endsAfter(found.start) && found.endsAfter(old.start) })
	r.sorted = append(r.sorted, found)
	slices.SortFunc(r.sorted, func(a, b *location) int { return strings.Compare(a.start, b.start) })
}

// serverOf picks the breaker and the cap that a call counts towards. It is the ZooKeeper for a row whose region is not known yet.
func (c *client) serverOf(row string) string {
	if at := c.regions.find(row); at != nil {
		return at.server
	}
	return c.quorum
}

// locate returns where a row is. Look-ups take turns, so that the rows of one region need only one.
func (c *client) locate(ctx context.Context, row string) (*location, error) {
	if at := c.regions.find(row); at.trusted() {
		return at, nil
	}
	meta, err := c.findMeta(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case c.lookup <- struct{}{}:
		defer func() { <-c.lookup }()
	case <-ctx.Done():
		return nil, outage{ctx.Err()}
	}
	if at := c.regions.find(row); at.trusted() {
		return at, nil
	}
	if !meta.trusted() {
		return nil, transient{fmt.Errorf("hbase:meta does not answer at %s", meta.server)}
	}
	at, err := c.lookUp(ctx, meta, row)
	if err != nil {
		return nil, err
	}
	c.regions.add(at)
	return at, nil
}

// lookUp reads a row's region from hbase:meta. The rows there are named TABLE,START,ID, and a colon sorts after any id.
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
	at, err := parseLocation(response.Results)
	if err != nil {
		return nil, transient{fmt.Errorf("hbase:meta has no usable entry for the row %.100q: %.200s", row, err.Error())}
	}
	if row < at.start || !at.endsAfter(row) {
		return nil, transient{fmt.Errorf("hbase:meta has no region for the row %.100q", row)}
	}
	return at, nil
}

func parseLocation(rows []*pb.Result) (_ *location, err error) {
	if len(rows) == 0 {
		return nil, errors.New("the server ran out of time")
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
