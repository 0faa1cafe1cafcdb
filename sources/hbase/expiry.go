package hbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/recod/recod/sources/store"
)

// settleExpiry follows a swap with a TTL that has replaced a cell. HBase's own TTL falls short in two ways. An older
// version of the cell shows again once the newest has expired, so settleExpiry deletes the older versions. And the TTL
// counts from the cell's timestamp, so settleExpiry writes a cell again if it has inherited a timestamp in the future.
func (t *table) settleExpiry(ctx context.Context, w store.Write) error {
	newest, err := t.cell(ctx, w.Key)
	if err != nil || newest == nil {
		return err
	}
	keepFrom := newest.GetTimestamp()
	if keepFrom > uint64(time.Now().UnixMilli()) && bytes.Equal(newest.Value, w.Bytes) {
		w.Old = w.Bytes
		done, err := t.checkAndPut(ctx, w, keepFrom+1)
		if err != nil {
			return err
		}
		if done {
			keepFrom++
		}
	}
	_, _, err = t.client.send(ctx, w.Name, func() (hrpc.Call, error) {
		return hrpc.NewDelStr(ctx, t.table, w.Name, t.values(w.Column, nil), hrpc.TimestampUint64(max(keepFrom, 1)-1))
	})
	return err
}

// expiringPut is a conditional put whose cell expires ttl milliseconds after its timestamp. For a timestamp in
// microseconds, ttl is negative, and beyond the range of the time.Duration that gohbase takes.
type expiringPut struct {
	*hrpc.CheckAndPut
	ttl int64
}

func (p expiringPut) ToProto() proto.Message {
	request := p.CheckAndPut.ToProto().(*pb.MutateRequest)
	ttl := &pb.NameBytesPair{Name: new("_ttl"), Value: binary.BigEndian.AppendUint64(nil, uint64(p.ttl))}
	request.Mutation.Attribute = append(request.Mutation.Attribute, ttl)
	return request
}
