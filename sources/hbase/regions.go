package hbase

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tsuna/gohbase/hrpc"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

// regions is which server last answered for which rows. It only picks the breaker and the cap that
// a call counts towards: gohbase does the routing, but does not tell beforehand.
type regions struct {
	mu     sync.RWMutex
	sorted []region
}

type region struct{ start, stop, server string } // an empty stop is the end of the table

func (r region) endsAfter(row string) bool { return r.stop == "" || row < r.stop }

func (r *regions) find(row string) (region, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	at, exact := slices.BinarySearchFunc(r.sorted, row, func(r region, row string) int { return strings.Compare(r.start, row) })
	if !exact {
		at--
	}
	if at < 0 || !r.sorted[at].endsAfter(row) {
		return region{}, false
	}
	return r.sorted[at], true
}

// serverOf returns the ZooKeeper for a row whose region is not known yet.
func (t *table) serverOf(row string) string {
	if found, ok := t.regions.find(row); ok {
		return found.server
	}
	return t.quorum
}

// learn notes where a call that succeeded went.
func (r *regions) learn(call hrpc.Call) {
	info := call.Region()
	if server := info.Client(); server != nil { // or it has gone down since
		r.add(region{string(info.StartKey()), string(info.StopKey()), server.Addr()})
	}
}

// add puts a region in the place of any that it overlaps.
func (r *regions) add(learnt region) {
	if known, _ := r.find(learnt.start); known == learnt {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sorted = slices.DeleteFunc(r.sorted, func(old region) bool { return old.endsAfter(learnt.start) && learnt.endsAfter(old.start) })
	r.sorted = append(r.sorted, learnt)
	slices.SortFunc(r.sorted, func(a, b region) int { return strings.Compare(a.start, b.start) })
}

// locate reads a row for the sake of its region, and returns where the next region starts.
func (t *table) locate(ctx context.Context, c *client, row string) (next string, err error) {
	if row == "" { // which HBase refuses
		row = "\x00"
	}
	get, err := hrpc.NewGetStr(ctx, t.table, row, t.only(""))
	if err != nil {
		return "", err
	}
	get.ExistsOnly()
	if _, err := c.Get(get); err != nil {
		return "", t.explain(err)
	}
	t.regions.learn(get)
	return string(get.Region().StopKey()), nil
}

// Warm finds each region. gohbase would look one up for each read that wants it at the same time.
func (t *table) Warm(ctx context.Context) error {
	for row := ""; ; {
		next, err := remote.Call(ctx, t.guard, remote.Read, t.quorum, func(ctx context.Context) (string, error) {
			if err := t.findHBase(ctx); err != nil {
				return "", err
			}
			return t.locate(ctx, t.client.Load(), row)
		})
		if err != nil && row != "" {
			return fmt.Errorf("%w, or it has too many regions to find at once: %w", store.ErrPartlyDown, err)
		} else if err != nil || next == "" {
			return err
		}
		row = next
	}
}
