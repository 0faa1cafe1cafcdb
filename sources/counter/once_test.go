package counter

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/recod/recod/value"
)

func TestMessagesCountOnceHoweverTheyAreDeliveredAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	k := &key{t: t, schema: value.NewCounterList(value.Forever, 10), now: start}
	node := NewPending()
	const first = 1<<32 - 100 // so that the low half of the offsets wraps around
	reached := []uint64{first, first, first}
	want := 0.0
	for range 300 {
		var batch []Delivered
		for stream := range reached {
			from := max(first, reached[stream]-random.Uint64N(5))
			end := from + random.Uint64N(8)
			for offset := from; offset < end; offset++ {
				half := Delivered{Position{uint64(stream), offset}, Addition{Names: []string{"a"}, Amount: 0.5, HalfLife: value.Forever, At: start.UnixMilli(), Now: start.UnixMilli()}}
				batch = append(batch, half, half)
			}
			want += float64(max(end, reached[stream]) - reached[stream])
			reached[stream] = max(end, reached[stream])
		}
		var err error
		k.stored, err = NewCodec(k.schema).AddOnce(new(value.Arena), k.stored, batch, anySize)
		if err != nil {
			t.Fatal(err)
		}
		k.add(node, 1, start, "a") // A node's own sums share the value.
		k.flush(node, false)
		want++
	}
	if got := k.cell().List().Entries()[0].Score; got != want {
		t.Errorf("the count is %v, want %v", got, want)
	}
	if receipts := len(k.schema.StampOf(k.cell()).Receipts); receipts != 2*len(reached)+1 {
		t.Errorf("the value has %d receipts", receipts)
	}
}

func TestAMessagesReceiptOutlastsABuildAndANight(t *testing.T) {
	k := &key{t: t, schema: value.NewCounterList(value.Forever, 10), now: start}
	codec := NewCodec(k.schema)
	store := func(stored []byte, err error) {
		if err != nil {
			t.Fatal(err)
		}
		k.stored = stored
	}
	message := []Delivered{{Position{1, 5}, Addition{Names: []string{"a"}, Amount: 1, HalfLife: value.Forever, At: start.UnixMilli(), Now: start.UnixMilli()}}}
	store(codec.AddOnce(new(value.Arena), nil, message, anySize))
	for _, replaces := range []bool{false, true} {
		store(codec.Merge(new(value.Arena), k.stored, Built{Value: k.stored}, replaces, anySize))
		store(codec.AddOnce(new(value.Arena), k.stored, message, anySize))
		if got := k.cell().List().Entries()[0].Score; got != 1 {
			t.Errorf("after a build with replaces=%v, the count is %v", replaces, got)
		}
	}
	for later, want := range map[time.Duration]int{23 * time.Hour: 2, 25 * time.Hour: 1} {
		now := uint64(time.Now().Add(later).UnixMicro())
		if kept := withReceipt(k.schema.StampOf(k.cell()).Receipts, value.Receipt{Serial: now}, now); len(kept) != want {
			t.Errorf("a write after %v leaves %d receipts, want %d", later, len(kept), want)
		}
	}
}
