package local

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

func listSpace(c *Cache, id uint64, decoded bool) *Space {
	s := c.Open(Layout{ID: id, Source: fmt.Sprint("lists", id), Schema: value.NewSchema(value.ListType, nil), Decoded: decoded})
	s.SetRetention(time.Hour, time.Minute)
	return s
}

// idsFrom returns a list of 20 ids, which starts at v<first>.
func idsFrom(first int) *value.List {
	var ids []string
	for n := range 20 {
		ids = append(ids, fmt.Sprint("v", first+n))
	}
	return value.Heap.Unscored(ids)
}

func putList(s *Space, first int, since int64) {
	s.cache.Put(s, fmt.Sprint(first), value.Heap.NewCell(value.Value{Ref: idsFrom(first)}), since)
}

// listAt returns what putList has put, and fails if that is not in the cache.
func listAt(t *testing.T, s *Space, first int) *value.List {
	t.Helper()
	cell, _ := s.cache.Get(new(value.Arena), s, fmt.Sprint(first))
	if cell == nil || !slices.Equal(cell.List().Entries(), idsFrom(first).Entries()) {
		t.Fatalf("the list from %d is %v", first, cell)
	}
	return cell.List()
}

// keysOf returns a cached list's ids with their numbers, as a request would have them.
func keysOf(l *value.List) (*value.Keys, []int32) {
	var u value.Union
	a := new(value.Arena)
	u.Start(a, []*value.List{l}, l.Len())
	rows := u.Include(l)
	return u.Keys(), rows
}

func TestNumbersAreReclaimedOnlyOnceTheirListsHaveExpired(t *testing.T) {
	c := newCache(t, "")
	lists, shared := listSpace(c, 1, false), listSpace(c, 2, true)
	putList(shared, 0, clock.Now())
	const ids = 4000 // several numberings' worth
	for first := 0; first < ids; first += 20 {
		putList(lists, first, clock.Now())
	}
	for first := 0; first < ids; first += 20 {
		listAt(t, lists, first)
	}
	if listAt(t, lists, 0).Numbers() == nil || listAt(t, lists, ids-20).Numbers() != nil {
		t.Error("only the lists that came before two numberings were full should have numbers")
	}

	c.numberings.previous.Load().neededUntil -= (2 * time.Hour).Milliseconds() // as if that time had passed
	putList(lists, ids, clock.Now())
	if listAt(t, lists, ids).Numbers() == nil {
		t.Error("a new list has no numbers, although the old lists have expired")
	}
	if cell, _ := c.Get(new(value.Arena), lists, "0"); cell != nil {
		t.Errorf("a list of a released numbering reads as %v", cell.List().IDs())
	}
	if keys, _ := keysOf(listAt(t, shared, 0)); keys.Numbering != nil || !slices.Equal(keys.Texts(), idsFrom(0).IDs()) {
		t.Errorf("a decoded list of a released numbering gives %+v", keys)
	}
}

func TestNumberedListsAreSavedWithTheirIDs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache")
	c, other := newCache(t, ""), newCache(t, "")
	var restored []*Space
	for id, decoded := range []bool{false, true} {
		putList(listSpace(c, uint64(id), decoded), 7, clock.Now())
		restored = append(restored, listSpace(other, uint64(id), decoded))
	}
	putList(restored[0], 100, clock.Now()) // so that the same numbers mean other ids
	if err := c.save(path); err != nil {
		t.Fatal(err)
	}
	if n, err := other.load(path); err != nil || n.kept != 2 {
		t.Fatal(n, err)
	}
	for _, s := range restored {
		listAt(t, s, 7)
	}
}

func TestReadingByNumberGivesWhatReadingByKeyDoes(t *testing.T) {
	c, rng := newCache(t, ""), rand.New(rand.NewPCG(1, 2))
	lists, records := listSpace(c, 1, false), spaceIn(c, 2, true)
	c.decoded.budget = 5000 // so that records are evicted
	for first := range 30 {
		putList(lists, first, clock.Now())
	}
	linked := 0
	for now := range int64(5000) {
		switch id := fmt.Sprint("v", rng.IntN(50)); rng.IntN(4) {
		case 0:
			c.Remove(records, id)
		case 1:
			c.Put(records, id, records.Schema.Absent, now)
		default:
			c.Put(records, id, textCell(fmt.Sprint(id, now)), now)
		}
		keys, rows := keysOf(listAt(t, lists, rng.IntN(30)))
		cells, after := make([]*value.Cell, len(rows)), Freshness{value.Absent: now - 10, value.Found: now - 40}
		if shortcut := records.byNumber.Load(); shortcut != nil {
			linked += len(rows) - len(shortcut.getFresh(keys.Numbers, rows, after[value.Found], cells, nil))
		}
		others := c.GetFresh(new(value.Arena), records, keys, rows, after, cells)
		for row, id := range keys.Texts() {
			want, since := c.Get(nil, records, id)
			if isFresh := want != nil && since > after[want.State]; isFresh == slices.Contains(others, int32(row)) || isFresh && cells[row] != want {
				t.Fatalf("at %d, %s gives %v; want %v of %d", now, id, cells[row], want, since)
			}
		}
	}
	if linked < 5000 {
		t.Errorf("only %d records were read by number", linked)
	}
}

func TestRecordsThatAreReadByNumberAreNotEvicted(t *testing.T) {
	c := newCache(t, "")
	lists, records := listSpace(c, 1, false), spaceIn(c, 2, true)
	putList(lists, 0, clock.Now())
	keys, rows := keysOf(listAt(t, lists, 0))
	for _, id := range keys.Texts() {
		c.Put(records, id, textCell(id), 1)
	}
	for n := range 50_000 {
		if others := c.GetFresh(new(value.Arena), records, keys, rows, Freshness{}, make([]*value.Cell, len(rows))); len(others) > 0 {
			t.Fatalf("after %d other records, the rows %v have been evicted", n, others)
		}
		c.Put(records, fmt.Sprint("other", n), textCell("x"), 1)
	}
}

func TestAReadByNumberSeesEveryEarlierPut(t *testing.T) {
	c := newCache(t, "")
	lists, records := listSpace(c, 1, false), spaceIn(c, 2, true)
	putList(lists, 0, clock.Now())
	const versions = 1000
	var written atomic.Int64
	var readers sync.WaitGroup
	for range 2 {
		keys, rows := keysOf(listAt(t, lists, 0)) // Keys belong to one request.
		readers.Go(func() {
			cells := make([]*value.Cell, len(rows))
			for least := int64(0); least < versions; least = written.Load() {
				others := c.GetFresh(new(value.Arena), records, keys, rows, Freshness{}, cells)
				for row, cell := range cells {
					if !slices.Contains(others, int32(row)) && int64(cell.Value().Num) < least {
						t.Errorf("version %v was read after version %d was put", cell.Value().Num, least)
						return
					}
				}
			}
		})
	}
	for written.Load() < versions {
		for _, id := range idsFrom(0).IDs() {
			c.Put(records, id, value.Heap.NewCell(value.Value{Num: float64(written.Load() + 1)}), 1)
		}
		written.Add(1)
	}
	readers.Wait()
}

func TestShortcutsCountTowardsTheSizeOfTheCache(t *testing.T) {
	c := newCache(t, "")
	c.decoded.budget = 40_000
	lists := listSpace(c, 1, false)
	const last = 200
	for first := 0; first <= last; first += 20 {
		putList(lists, first, clock.Now())
	}
	keys, rows := keysOf(listAt(t, lists, last))
	var sources []*Space
	read := func(s *Space) {
		c.Put(s, keys.Text(0), textCell("x"), 1)
		if others := c.GetFresh(new(value.Arena), s, keys, rows[:1], Freshness{}, make([]*value.Cell, 1)); len(others) > 0 {
			t.Fatal("a record that was just put is missing")
		}
	}
	for id := range uint64(50) {
		sources = append(sources, spaceIn(c, 2+id, true))
		read(sources[id])
	}
	held := func() (entries, shortcuts int) {
		for e := range c.decoded.all {
			entries += int(e.size)
		}
		for _, s := range sources {
			shortcuts += s.byNumber.Load().bytes()
		}
		return entries, shortcuts
	}
	if entries, shortcuts := held(); shortcuts == 0 || entries+shortcuts != c.decoded.size || c.decoded.size > c.decoded.budget {
		t.Errorf("%d bytes of entries and %d of shortcuts count as %d, of %d", entries, shortcuts, c.decoded.size, c.decoded.budget)
	}

	for _, s := range sources {
		_ = s.Close()
	}
	read(sources[0])
	if entries, shortcuts := held(); shortcuts != 0 || entries != c.decoded.size {
		t.Errorf("once closed, %d bytes of entries and %d of shortcuts count as %d", entries, shortcuts, c.decoded.size)
	}
}

func TestAVeryLongListLeavesTheNumbersToOtherLists(t *testing.T) {
	c := newCache(t, "")
	lists, shared := listSpace(c, 1, false), listSpace(c, 2, true)
	putList(lists, 0, clock.Now())
	var ids []string
	for n := range 2000 { // more than two numberings hold
		ids = append(ids, fmt.Sprint("other", n))
	}
	if !c.Put(shared, "", value.Heap.NewCell(value.Value{Ref: value.Heap.Unscored(ids)}), clock.Now()) {
		t.Fatal("the long list is not cached")
	}
	putList(lists, 20, clock.Now())
	if listAt(t, lists, 20).Numbers() == nil {
		t.Error("a later list has no numbers")
	}
}

func TestTheSameNumberInTwoNumberingsLeadsToTwoRecords(t *testing.T) {
	c := newCache(t, "")
	lists, records := listSpace(c, 1, false), spaceIn(c, 2, true)
	read := func(first int) {
		t.Helper()
		keys, rows := keysOf(listAt(t, lists, first))
		cells := make([]*value.Cell, len(rows))
		c.GetFresh(new(value.Arena), records, keys, rows, Freshness{}, cells)
		for row, id := range keys.Texts() {
			if cells[row] == nil || cells[row].Value().Text != id {
				t.Fatalf("%s has the record %v", id, cells[row])
			}
		}
	}
	for _, first := range []int{0, 100} {
		c.numberings.begin()
		putList(lists, first, clock.Now())
		for _, id := range idsFrom(first).IDs() {
			c.Put(records, id, textCell(id), 1)
		}
		read(first)
		read(first) // by number
		read(0)
	}
}
