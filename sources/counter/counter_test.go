package counter

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func anySize([]byte) bool { return true }

// key is one stored value, which any number of nodes add to.
type key struct {
	t      *testing.T
	schema *value.Schema
	stored []byte
	now    time.Time
}

func (k *key) add(node *Pending, amount float64, at time.Time, names ...string) {
	halfLife := k.schema.HalfLife
	if i := k.schema.FieldIndex(names[0]); i >= 0 {
		halfLife = k.schema.Fields[i].HalfLife
	}
	node.Add("k", Addition{Names: names, Amount: amount, HalfLife: halfLife, At: at.UnixMilli(), Now: k.now.UnixMilli()})
}

// flush writes a node's sealed sums. If the answer is lost, the node keeps them.
func (k *key) flush(node *Pending, answerIsLost bool) {
	node.Write(node.SealAll(), func(all []Sealed) []Sealed {
		for _, sealed := range all {
			data, err := NewCodec(k.schema).Add(new(value.Arena), k.stored, sealed, anySize)
			if err != nil {
				k.t.Fatal(err)
			}
			if data != nil {
				k.stored = data
			}
		}
		if answerIsLost {
			return nil
		}
		return all
	})
}

func (k *key) cell() *value.Cell {
	if k.stored == nil {
		return k.schema.Absent
	}
	cell, err := native.Decode(k.schema, k.stored)
	if err != nil {
		k.t.Fatal(err)
	}
	return cell
}

func (k *key) read(node *Pending) *value.Cell {
	unwritten := node.Get("k", value.Hash("k"))
	reading := Reading{Arena: new(value.Arena), Schema: k.schema, Now: k.now}
	cell := reading.Current(k.cell(), unwritten)
	if k.schema.Type == value.RecordType {
		return cell
	}
	reading.OnlyScores = true
	scores := reading.Current(k.cell(), unwritten).List()
	for i, e := range cell.List().Entries() {
		if score := scores.Score(value.Heap, e.ID); score != e.Score {
			k.t.Errorf("%s has the count %v, and the score %v", e.ID, e.Score, score)
		}
		if i > 0 && e.Score > cell.List().Entries()[i-1].Score {
			k.t.Errorf("the list is out of order: %v", cell.List().Entries())
		}
	}
	return cell
}

func (k *key) count(cell *value.Cell, name string) float64 {
	if k.schema.Type == value.RecordType {
		return cell.Field(k.schema.FieldIndex(name)).Num
	}
	if at := slices.Index(cell.List().IDs(), name); at >= 0 {
		return cell.List().Entries()[at].Score
	}
	return 0
}

func counterFields(halfLives ...time.Duration) (fields []value.Field) {
	for i, halfLife := range halfLives {
		fields = append(fields, value.Field{Name: fmt.Sprint(i), Type: value.NumberType, HasDefault: true, HalfLife: halfLife})
	}
	return fields
}

func TestCountsEqualTheSumOfTheirFadedEvents(t *testing.T) {
	type event struct {
		name   string
		amount float64
		at     time.Time
	}
	for name, schema := range map[string]*value.Schema{
		"a list":                  value.NewCounterList(time.Hour, 100),
		"a list that never fades": value.NewCounterList(value.Forever, 100),
		"a record":                value.NewSchema(value.RecordType, counterFields(time.Hour, time.Minute, value.Forever)),
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			k := &key{t: t, schema: schema, now: start}
			nodes := []*Pending{NewPending(), NewPending(), NewPending()}
			var events []event
			for range 500 {
				k.now = k.now.Add(time.Duration(rng.IntN(60_000)) * time.Millisecond)
				e := event{fmt.Sprint(rng.IntN(3)), float64(rng.IntN(7) - 1), k.now.Add(-time.Duration(rng.IntN(3)) * time.Minute)}
				events = append(events, e)
				node := nodes[rng.IntN(len(nodes))]
				k.add(node, e.amount, e.at, e.name)
				if rng.IntN(3) == 0 {
					k.flush(node, rng.IntN(2) == 0)
				}
				if rng.IntN(10) > 0 {
					continue
				}
				for _, other := range nodes[1:] { // The first node must see its own sums, written or not.
					k.flush(other, false)
					k.flush(other, false)
				}
				halfLife := schema.HalfLife
				if schema.Type == value.RecordType {
					halfLife = schema.Fields[schema.FieldIndex(e.name)].HalfLife
				}
				want := 0.0
				for _, earlier := range events {
					if earlier.name == e.name && halfLife == value.Forever {
						want += earlier.amount
					} else if earlier.name == e.name {
						want += earlier.amount * math.Pow(0.5, float64(k.now.Sub(earlier.at))/float64(halfLife))
					}
				}
				if got := k.count(k.read(nodes[0]), e.name); math.Abs(got-want) > 1e-9 {
					t.Fatalf("after %d events, %s is %v, want %v", len(events), e.name, got, want)
				}
			}
		})
	}
}

func TestAReadThatStraddlesAFlushSeesEachSumOnce(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(value.Forever, 10), now: start}
	node := NewPending()
	k.add(node, 1, start, "a")
	unwritten := node.Get("k", value.Hash("k"))
	before := k.cell()
	k.flush(node, false)
	for _, cell := range []*value.Cell{before, k.cell()} {
		reading := Reading{Arena: value.Heap, Schema: k.schema, Now: start}
		if got := k.count(reading.Current(cell, unwritten), "a"); got != 1 {
			t.Errorf("a is %v, want 1", got)
		}
	}
}

func TestAWriteThatReportedAFailureIsMadeAgain(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(value.Forever, 10), now: start}
	node := NewPending()
	k.add(node, 1, start, "a")
	k.flush(node, true)
	again, err := NewCodec(k.schema).Add(new(value.Arena), k.stored, node.SealAll()[0], anySize)
	if err != nil || !slices.Equal(again, k.stored) {
		t.Errorf("the second write is %q, want %q: %v", again, k.stored, err)
	}
}

func TestANewItemClimbsIntoAFullList(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(value.Forever, 3), now: start}
	node := NewPending()
	k.add(node, 100, start, "a", "b", "c")
	for i := range 101 {
		k.add(node, 1, start, "new")
		k.flush(node, false)
		for other := range 100 { // Ids that come once must not push it out.
			k.add(node, 1, start, fmt.Sprint(i, ".", other))
		}
		k.flush(node, false)
	}
	list := k.read(node).List()
	if first := list.Entries()[0]; list.Len() != 3 || first.ID != "new" || first.Score != 101 {
		t.Errorf("the list is %v, want new with 101 and two more", list.Entries())
	}
	if len(k.stored) > 20*(3+waitingRoom(3)) {
		t.Errorf("after 10,000 ids the stored list has %d bytes", len(k.stored))
	}
}

func TestAListFindsTheLargestCountsInALongTail(t *testing.T) {
	for _, c := range []struct{ keep, perDay int }{{10, 5_000}, {30, 20_000}, {200, 100_000}} {
		k := &key{t: t, schema: value.NewCounterList(24*time.Hour, c.keep)}
		node := NewPending()
		zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 50_000)
		exact := map[string]float64{}
		for i := range 4 * c.perDay {
			k.now = start.Add(time.Duration(i) * (24 * time.Hour / time.Duration(c.perDay)))
			rank := zipf.Uint64()
			id := fmt.Sprint(rank)
			if i > 2*c.perDay && rank%5 == 4 { // After two days, a fifth of the items give way to new ones.
				id += " new"
			}
			k.add(node, 1, k.now, id)
			exact[id] += math.Exp2(float64(i)/float64(c.perDay) - 4)
			if i%(c.perDay/1000) == 0 {
				k.flush(node, false)
			}
		}
		largest := slices.SortedFunc(maps.Keys(exact), func(a, b string) int { return cmp.Compare(exact[b], exact[a]) })[:c.keep]
		list := k.read(node)
		right := len(slices.DeleteFunc(largest, func(id string) bool { return math.Abs(k.count(list, id)/exact[id]-1) > 0.1 }))
		if right < c.keep*9/10 {
			t.Errorf("%+v: only %d of the largest counts are shown within 10%%", c, right)
		}
	}
}

func TestOfEqualCountsTheLatestComesFirst(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(time.Hour, 10), now: start}
	node := NewPending()
	for _, id := range []string{"b", "b", "c", "a", "d", "a"} { // All but the last fade to nothing.
		k.now = k.now.AddDate(0, 3, 0)
		k.add(node, 1, k.now, id)
	}
	k.flush(node, false)
	if got := k.cell().List().IDs(); !slices.Equal(got, []string{"a", "d", "c", "b"}) {
		t.Errorf("the order is %v", got)
	}
}

func TestCountsThatHaveFadedForYearsKeepTheirOrder(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(time.Second, 10), now: start}
	node := NewPending()
	for i, id := range []string{"second", "first", "third"} {
		k.add(node, []float64{2, 3, 1}[i], start, id)
	}
	k.flush(node, false)
	k.now = start.AddDate(1, 0, 0)
	if e := k.read(node).List().Entries(); e[0].Score <= e[1].Score || e[1].Score <= e[2].Score || e[2].Score <= 0 || e[0].Score > 1e-100 {
		t.Errorf("after a year the counts are %v, want them tiny and distinct", e)
	}
	for range 5 {
		k.now = k.now.AddDate(0, 1, 0)
		k.add(node, 1, k.now, "new")
		k.flush(node, false)
		if got := k.read(node).List().IDs(); !slices.Equal(got, []string{"new", "first", "second", "third"}) {
			t.Fatalf("the order is %v", got)
		}
	}
}

func TestAWrongClockDoesNotStopTheFading(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(time.Hour, 10), now: time.Now().AddDate(50, 0, 0)}
	node := NewPending()
	k.add(node, 1, k.now, "a")
	k.flush(node, false)
	k.now = time.Now()
	k.add(node, 1, k.now, "a")
	k.flush(node, false)
	k.now = k.now.Add(time.Hour)
	if got := k.count(k.read(node), "a"); got != 1 {
		t.Errorf("a is %v, want 1", got)
	}
}

func TestMergeKeepsTheLargerCount(t *testing.T) {
	schema := value.NewCounterList(time.Hour, 10)
	live := &key{t: t, schema: schema, now: start.Add(time.Hour)}
	built := &key{t: t, schema: schema, now: start}
	node := NewPending()
	live.add(node, 3, live.now, "both", "live")
	live.flush(node, false)
	built.add(node, 8, start, "both", "built")
	built.add(node, 2, start, "live")
	built.flush(node, false)
	for _, c := range []struct {
		replaces bool
		want     []float64
	}{{false, []float64{4, 3, 4}}, {false, []float64{4, 3, 4}}, {true, []float64{4, 1, 4}}} {
		var err error
		live.stored, err = NewCodec(schema).Merge(new(value.Arena), live.stored, Built{Value: built.stored}, c.replaces, anySize)
		cell := live.read(node)
		if got := []float64{live.count(cell, "both"), live.count(cell, "live"), live.count(cell, "built")}; err != nil || !slices.Equal(got, c.want) {
			t.Errorf("replaces %v: got %v and %v, want %v", c.replaces, got, err, c.want)
		}
	}
}

// TestVersion1 holds the stored bytes to docs/formats.md.
func TestVersion1(t *testing.T) {
	stamp := &value.Stamp{At: 1000, Receipts: []value.Receipt{{Writer: 1, Serial: 2}}}
	const receipts, at, one = "1001000000000000000200000000000000", "e803000000000000", "000000000000f03f"
	list := value.Heap.NewStampedCell(stamp, value.Value{Ref: value.Heap.Unscored([]string{"a"})})
	if got := fmt.Sprintf("%x", native.Append(nil, value.NewCounterList(time.Hour, 1), list)); got != "0163"+receipts+at+"010161"+one {
		t.Errorf("the list is %s", got)
	}
	record := value.Heap.NewStampedCell(stamp, value.Value{Num: 1})
	if got := fmt.Sprintf("%x", native.Append(nil, value.NewSchema(value.RecordType, counterFields(time.Hour)), record)); got != "017201306310"+one+at+"006d"+receipts {
		t.Errorf("the record is %s", got)
	}
}

// FuzzAdd checks that any stored bytes are either refused, or take an addition and can then be read.
func FuzzAdd(f *testing.F) {
	schemas := []*value.Schema{value.NewCounterList(time.Hour, 2), value.NewSchema(value.RecordType, counterFields(time.Hour, value.Forever))}
	for _, schema := range schemas {
		k := &key{schema: schema, now: start}
		node := NewPending()
		k.add(node, 1, start, "0", "1", "2")
		k.flush(node, false)
		f.Add(k.stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		for _, schema := range schemas {
			k := &key{t: t, schema: schema, now: start, stored: stored}
			if _, err := native.Decode(schema, stored); err != nil {
				continue
			}
			node := NewPending()
			k.add(node, 1, start, "0")
			k.flush(node, false)
			if count := k.count(k.read(node), "0"); !value.Finite(count) {
				t.Errorf("the count is %v", count)
			}
		}
	})
}
