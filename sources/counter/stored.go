package counter

import (
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

const (
	// receiptLifetime is how long a stored value keeps the receipt of a node that has stopped adding to it.
	receiptLifetime = time.Hour
	// maxClockSkew is how far another node's clock may be ahead. Counts with a later time are taken to be as of now, since
	// they would otherwise not fade until that time came.
	maxClockSkew = 5 * time.Minute
)

// Codec changes the counts in the stored values of one source. It is safe for concurrent use.
type Codec struct {
	// schema reads a list with its waiting ids, or only the counter fields of a record.
	schema *value.Schema
	keep   int
}

// NewCodec returns the Codec for a schema that has counters.
func NewCodec(schema *value.Schema) Codec {
	if schema.Type == value.ListType {
		return Codec{value.NewCounterList(schema.HalfLife, limit.ListEntries), schema.Keep}
	}
	counters := slices.DeleteFunc(slices.Clone(schema.Fields), func(f value.Field) bool { return !f.IsCounter() })
	return Codec{schema: value.NewSchema(value.RecordType, counters).Bare()}
}

// Fits reports whether a store can hold a value.
type Fits func(data []byte) bool

// Add returns a stored value with the sealed sums added. stored is nil for an absent key. Add returns nil if there is
// nothing to write.
//
// A value that already includes the sums is returned as it is, to be written again. The write that stored it has reported
// a failure, so it may have reached only one store of a migration.
func (c Codec) Add(a *value.Arena, stored []byte, sealed Sealed, fits Fits) ([]byte, error) {
	cell, err := c.decode(a, stored)
	if err != nil {
		return nil, err
	}
	sums := sealed.sums
	old := c.schema.StampOf(cell)
	if old.Includes(sealed.writer, sums.serial) {
		return stored, nil
	}
	return c.addSums(a, cell, stored, sums, withReceipt(old.Receipts, value.Receipt{Writer: sealed.writer, Serial: sums.serial}, sums.serial), fits)
}

// addSums returns a stored value, which has been decoded to cell, with sums added and with new receipts.
func (c Codec) addSums(a *value.Arena, cell *value.Cell, stored []byte, sums *keySums, receipts []value.Receipt, fits Fits) ([]byte, error) {
	old := c.schema.StampOf(cell)
	stamp := &value.Stamp{At: latest(old.At, sums.now), Receipts: receipts}
	if c.schema.Type == value.RecordType {
		record := fadedRecord(a, c.schema, cell, old.At, stamp.At)
		sums.addToRecord(c.schema, record, stamp.At)
		return c.encodeRecord(a, record, stamp, stored)
	}
	update := updateList(a, c.schema.HalfLife, cell.List(), old.At, stamp.At, sums)
	if !update.changesList() {
		return nil, nil
	}
	return c.encodeList(a, update.recentFirst(a), stamp, fits), nil
}

// Built is what the events of a log made of one key.
type Built struct {
	// Value is in the native format. It is nil if the events only removed ids.
	Value []byte
	// Removed has, by id, the time in Unix seconds at which an event last took the id out of a list.
	Removed map[string]float64
	// ExactUntil, unless it is 0, is the end of the log in Unix milliseconds, for a log whose events also subtract. A stored count that
	// is further from 0 may then only be older, so the built count replaces it unless the key has had an event since.
	ExactUntil int64
}

// Merge returns a stored value in which each count is the stored count or the built count, whichever is further from 0.
// Both may have counted the same events, so a sum could count them twice. A stored count is dropped if its id was removed after
// the stored value's last event. If replaces is set, only the built counts are kept.
// stored is nil for an absent key. Merge returns nil if there is nothing to write.
func (c Codec) Merge(a *value.Arena, stored []byte, built Built, replaces bool, fits Fits) ([]byte, error) {
	var cells [2]*value.Cell
	for i, data := range [][]byte{stored, built.Value} {
		var err error
		cells[i], err = c.decode(a, data)
		if err != nil {
			return nil, err
		}
	}
	old := c.schema.StampOf(cells[0])
	builtAt := c.schema.StampOf(cells[1]).At
	isRemoved := func(e value.Entry) bool {
		seconds, ok := built.Removed[e.ID]
		return ok && seconds >= float64(old.At)/1000
	}
	if built.Value == nil && !slices.ContainsFunc(cells[0].List().Entries(), isRemoved) {
		return nil, nil
	}
	if replaces {
		cells[0] = c.schema.Absent
	}
	prefersBuilt := func(builtCount, storedCount float64) bool {
		return built.ExactUntil > 0 && built.ExactUntil >= old.At || math.Abs(builtCount) > math.Abs(storedCount)
	}
	stamp := &value.Stamp{At: latest(c.schema.StampOf(cells[0]).At, builtAt), Receipts: old.Receipts}
	if c.schema.Type == value.RecordType {
		record := fadedRecord(a, c.schema, cells[0], old.At, stamp.At)
		other := fadedRecord(a, c.schema, cells[1], builtAt, stamp.At)
		for i := range c.schema.Fields {
			if count := other.Field(i); !count.Nil && prefersBuilt(count.Num, record.Field(i).Num) {
				record.SetNumber(i, count.Num)
			}
		}
		return c.encodeRecord(a, record, stamp, stored)
	}
	merged := a.NewList(cells[0].List().Len() + cells[1].List().Len())
	for i, from := range [...]int64{old.At, builtAt} {
		faded := value.Fade(c.schema.HalfLife, from, stamp.At)
		for _, e := range cells[i].List().Entries() {
			if i == 0 && isRemoved(e) {
				continue
			}
			e.Score *= faded
			if at, _ := merged.Add(e); prefersBuilt(e.Score, merged.Entries()[at].Score) {
				merged.Entries()[at].Score = e.Score
			}
		}
	}
	return c.encodeList(a, merged, stamp, fits), nil
}

// Date returns a value whose counts are as of the time now, if they have no time. Loaded counts have none.
func (c Codec) Date(data []byte, now time.Time) ([]byte, error) {
	cell, err := c.decode(value.Heap, data)
	if err != nil || c.schema.StampOf(cell).At != 0 {
		return data, err
	}
	stamp := &value.Stamp{At: now.UnixMilli()}
	if c.schema.Type == value.RecordType {
		return c.encodeRecord(value.Heap, cell, stamp, data)
	}
	return c.encodeList(value.Heap, cell.List(), stamp, func([]byte) bool { return true }), nil
}

// decode returns the counts in a stored value, which must not change while the cell is in use.
func (c Codec) decode(a *value.Arena, stored []byte) (*value.Cell, error) {
	if stored == nil {
		return c.schema.Absent, nil
	}
	return native.DecodeOwn(a, c.schema, unsafe.String(unsafe.SliceData(stored), len(stored)))
}

// encodeRecord returns a record that has the given counts, and the other fields of the stored record.
func (c Codec) encodeRecord(a *value.Arena, counts *value.Cell, stamp *value.Stamp, stored []byte) ([]byte, error) {
	fields := make([]value.Value, len(c.schema.Fields))
	for i := range fields {
		fields[i] = counts.Field(i)
	}
	record := native.Append(make([]byte, 0, len(stored)+64), c.schema, a.NewStampedCell(stamp, fields...))
	if stored == nil {
		return record, nil
	}
	return native.AppendFieldsOf(record, stored, func(name string) bool {
		return name != native.ReceiptsField && c.schema.FieldIndex(name) < 0
	})
}

// encodeList returns as much of a list as fits its store. recent is ordered as arrange takes it.
func (c Codec) encodeList(a *value.Arena, recent *value.List, stamp *value.Stamp, fits Fits) []byte {
	size := 32 + 16*len(stamp.Receipts)
	list := arrange(a, recent, c.keep)
	for _, e := range list.Entries() {
		size += len(e.ID) + 9
	}
	data := make([]byte, 0, size)
	for {
		data = native.Append(data[:0], c.schema, a.NewStampedCell(stamp, value.Value{Ref: list}))
		if list.Len() <= 1 || fits(data) {
			return data
		}
		list = a.Take(list, list.Len()*49/50)
	}
}

// latest returns the time for the result of combining stored counts with counts that are as of the time own.
func latest(stored, own int64) int64 {
	if stored > max(own, time.Now().UnixMilli())+maxClockSkew.Milliseconds() {
		return own
	}
	return max(stored, own)
}

// withReceipt returns the receipts with a new one, in place of its writer's earlier receipt and of those that have expired.
// now is in Unix microseconds.
func withReceipt(receipts []value.Receipt, added value.Receipt, now uint64) []value.Receipt {
	kept := append(make([]value.Receipt, 0, len(receipts)+1), added)
	for _, r := range receipts {
		if r.Writer != added.Writer && r.Serial+uint64(receiptLifetime.Microseconds()) > now {
			kept = append(kept, r)
		}
	}
	return kept
}
