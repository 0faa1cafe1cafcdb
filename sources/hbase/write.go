package hbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/recod/recod/sources/store"
)

// HBase orders a column's cells and deletions by their timestamps, and not by when they were written.
// So a write at the server's time can succeed and yet stay hidden, if another writer has used a later timestamp.
// That happens when the other writer counts in microseconds, or its clock is ahead.

// serverTime is the timestamp that tells the server to use its own clock.
const serverTime uint64 = hrpc.MaxTimestamp

// maxClockLead is how far this host's clock may be ahead of HBase's.
const maxClockLead = 10 * time.Minute

func (t *table) write(ctx context.Context, w store.Write) (done bool, err error) {
	if err := t.Fits(w.Key, w.Value); err != nil {
		return false, err
	}
	if w.Cached { // An entry has its own date, so it is not worth the calls that an expiry takes.
		w.TTL = 0
	}
	switch w.Op {
	case store.Delete:
		return t.delete(ctx, w.Key)
	case store.Swap:
		return t.swap(ctx, w)
	}
	return true, t.put(ctx, w)
}

// put stores a value. It first looks for a cell or a deletion that could hide the value, and uses a swap if it finds
// either. Reading the value back afterwards would not work: a read cannot tell a hidden put from a put that an event
// has since changed, and repeating the put would lose the event.
func (t *table) put(ctx context.Context, w store.Write) error {
	cells, err := t.rawCells(ctx, w.Key)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(cells, mayHideAPut) || w.TTL > 0 && len(cells) > 0 { // swap removes the older versions
		return t.putBySwap(ctx, w)
	}
	_, _, err = t.client.send(ctx, w.Name, func() (hrpc.Call, error) { return t.newPut(ctx, w, serverTime) })
	return err
}

// mayHideAPut reports whether a cell's timestamp may be ahead of the server's clock. Every deletion counts, since an
// event that follows a deletion takes its timestamp from a recod node's clock.
func mayHideAPut(cell *pb.Cell) bool {
	surelyPast := uint64(time.Now().Add(-maxClockLead).UnixMilli())
	return cell.GetCellType() != pb.CellType_PUT || cell.GetTimestamp() > surelyPast
}

// putBySwap replaces whatever a key holds, whatever the timestamps. It is slower than a plain put, since each swap
// needs its own RPC.
func (t *table) putBySwap(ctx context.Context, w store.Write) error {
	for {
		cell, err := t.cell(ctx, w.Key)
		if err != nil {
			return err
		}
		w.Old = store.SwapOf(w.Key, resultOf(cell)).Old
		done, err := t.swap(ctx, w)
		if done || err != nil {
			return err
		}
	}
}

// newPut builds the put for a write.
func (t *table) newPut(ctx context.Context, w store.Write, timestamp uint64) (*hrpc.Mutate, error) {
	options := []func(hrpc.Call) error{hrpc.TimestampUint64(timestamp)}
	if w.TTL > 0 && timestamp == serverTime { // checkAndPut sets the TTL for any other timestamp
		options = append(options, hrpc.TTL(w.TTL))
	}
	return hrpc.NewPutStr(ctx, t.table, w.Name, t.values(w.Column, w.Bytes), options...)
}

// values returns one column's value in gohbase's form, by family and then by qualifier.
func (t *table) values(column string, value []byte) map[string]map[string][]byte {
	family, qualifier := t.splitColumn(column)
	return map[string]map[string][]byte{family: {qualifier: value}}
}

// swap stores a value if the column holds w.Old. The server chooses the timestamp, which is at least the timestamp of
// the compared cell. If there is no cell to compare, swap chooses a timestamp later than any deletion.
func (t *table) swap(ctx context.Context, w store.Write) (done bool, err error) {
	timestamp := serverTime
	if len(w.Old) == 0 {
		timestamp, err = t.timestampAfterDeletions(ctx, w.Key)
		if err != nil {
			return false, err
		}
	}
	done, err = t.checkAndPut(ctx, w, timestamp)
	if done && w.TTL > 0 && w.Old != nil {
		err = t.settleExpiry(ctx, w)
	}
	return done, err
}

// checkAndPut stores a value with a timestamp, if the column holds w.Old.
func (t *table) checkAndPut(ctx context.Context, w store.Write, timestamp uint64) (done bool, err error) {
	family, qualifier := t.splitColumn(w.Column)
	answer, _, err := t.client.send(ctx, w.Name, func() (hrpc.Call, error) {
		put, err := t.newPut(ctx, w, timestamp)
		if err != nil {
			return nil, err
		}
		call, err := hrpc.NewCheckAndPut(put, family, qualifier, w.Old)
		if w.TTL > 0 && timestamp != serverTime {
			return expiringPut{call, time.Now().Add(w.TTL).UnixMilli() - int64(timestamp)}, err
		}
		return call, err
	})
	if err != nil {
		return false, err
	}
	return answer.(*pb.MutateResponse).GetProcessed(), nil
}

var errDeletedAtMaxTimestamp = errors.New("another program has deleted the cell with the highest timestamp, " +
	"which hides every write until a major compaction")

// rawCells returns the newest cell of a column and the deletions that apply to it, without values.
func (t *table) rawCells(ctx context.Context, key store.Key) ([]*pb.Cell, error) {
	family, qualifier := t.splitColumn(key.Column)
	// A raw read cannot name columns. The deletion of a row or family has an empty qualifier.
	columns := filter.NewList(filter.MustPassOne, qualifierIs(qualifier), qualifierIs(""))
	answer, _, err := t.client.send(ctx, key.Name, func() (hrpc.Call, error) {
		get, err := hrpc.NewGetStr(ctx, t.table, key.Name, hrpc.Families(map[string][]string{family: nil}),
			hrpc.Filters(filter.NewList(filter.MustPassAll, columns, filter.NewKeyOnlyFilter(false))))
		return rawGet{get}, err
	})
	if err != nil {
		return nil, err
	}
	return answer.(*pb.GetResponse).GetResult().GetCell(), nil
}

// timestampAfterDeletions returns a timestamp for a new cell that no cell or deletion in the column can hide.
func (t *table) timestampAfterDeletions(ctx context.Context, key store.Key) (uint64, error) {
	cells, err := t.rawCells(ctx, key)
	if err != nil {
		return 0, err
	}
	if len(cells) == 0 {
		return serverTime, nil
	}
	timestamp := uint64(time.Now().UnixMilli())
	for _, cell := range cells {
		timestamp = max(timestamp, cell.GetTimestamp()+1)
	}
	if timestamp >= math.MaxInt64 { // HBase reads this timestamp as "use the server's clock"
		return 0, fmt.Errorf("the row %.100q: %w", key.Name, errDeletedAtMaxTimestamp)
	}
	return timestamp, nil
}

func qualifierIs(qualifier string) filter.Filter {
	comparator := filter.NewBinaryComparator(filter.NewByteArrayComparable([]byte(qualifier)))
	return filter.NewQualifierFilter(filter.NewCompareFilter(filter.Equal, comparator))
}

// rawGet is a get that also returns deletions. gohbase has no option for that.
type rawGet struct{ *hrpc.Get }

func (g rawGet) ToProto() proto.Message {
	request := g.Get.ToProto().(*pb.GetRequest)
	request.Get.Attribute = append(request.Get.Attribute, &pb.NameBytesPair{Name: new("_raw_"), Value: []byte{0xff}})
	return request
}

// delete removes the cell that it reads, and reads again if another writer changes the cell first. A different value
// that is written after the deletion stays.
func (t *table) delete(ctx context.Context, key store.Key) (found bool, err error) {
	var deleted *pb.Cell
	for {
		cell, err := t.cell(ctx, key)
		if err != nil || cell == nil {
			return deleted != nil, err
		}
		// The same value may have been written anew just before the deletion, with a timestamp that outlives it.
		if deleted != nil && !bytes.Equal(cell.Value, deleted.Value) {
			return true, nil
		}
		done, err := t.deleteIfUnchanged(ctx, key, cell)
		if err != nil {
			return false, err
		}
		if done {
			deleted = cell
		}
	}
}

// deleteIfUnchanged removes a cell and its older versions, if the column still has that cell's value.
func (t *table) deleteIfUnchanged(ctx context.Context, key store.Key, cell *pb.Cell) (done bool, err error) {
	comparator, err := filter.NewBinaryComparator(filter.NewByteArrayComparable(cell.Value)).ConstructPBComparator()
	if err != nil {
		return false, err
	}
	condition := &pb.Condition{
		Row: cell.Row, Family: cell.Family, Qualifier: cell.Qualifier, CompareType: pb.CompareType_EQUAL.Enum(), Comparator: comparator,
	}
	answer, _, err := t.client.send(ctx, key.Name, func() (hrpc.Call, error) {
		deletion, err := hrpc.NewDelStr(ctx, t.table, key.Name, t.values(key.Column, nil),
			hrpc.TimestampUint64(cell.GetTimestamp()), hrpc.SkipBatch()) // the answer to a batch does not say whether a condition held
		return checkAndDelete{deletion, condition}, err
	})
	if err != nil {
		return false, err
	}
	return answer.(*pb.MutateResponse).GetProcessed(), nil
}

// checkAndDelete is a deletion with a condition. gohbase has that only for puts.
type checkAndDelete struct {
	*hrpc.Mutate
	condition *pb.Condition
}

func (d checkAndDelete) ToProto() proto.Message {
	request := d.Mutate.ToProto().(*pb.MutateRequest)
	request.Condition = d.condition
	return request
}

// CellBlocksEnabled is false so that gohbase calls ToProto.
func (checkAndDelete) CellBlocksEnabled() bool { return false }
