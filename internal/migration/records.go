package migration

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/zookeeper"
)

// CopyRecord is how far a copy has come.
type CopyRecord struct {
	// Parts counts those that are done, of the Parts that the keys are divided into.
	Parts int `json:"parts"`
	// LeftExtra is set if those have keys that only the other store holds.
	LeftExtra bool `json:"left_extra"`
}

// VerifyRecord is a verify that found the stores alike.
type VerifyRecord struct {
	At time.Time `json:"at"`
	// Token was put in the other store beforehand, and Epoch was that store's. If either has changed, so may the keys.
	Token string `json:"token"`
	Epoch string `json:"epoch"`
}

// stamped is a record with the step in which it was made. It says nothing of any other.
type stamped[T any] struct {
	Step   int `json:"step"`
	Record T   `json:"record"`
}

func recall[T any](s *zookeeper.Session, node string, step int) (none T, err error) {
	data, err := s.Get(node)
	if err != nil {
		return none, err
	}
	var kept stamped[T]
	if err := decode(data, &kept); err != nil {
		return none, fmt.Errorf("ZooKeeper's node %s: %w", node, err)
	} else if kept.Step != step {
		return none, nil
	}
	return kept.Record, nil
}

func (o *Operator) keep(ctx context.Context, name string, step int, record any) error {
	return o.session(ctx, func(s *zookeeper.Session) error { return s.Put(o.node.Child(name), encode(stamped[any]{step, record})) })
}

func (o *Operator) tokenKey() store.Key { return store.Key{Name: o.marker.Name + ":verified"} }

// seal begins the record of a verify.
func (o *Operator) seal(ctx context.Context, other side) (r VerifyRecord, err error) {
	r.Token = rand.Text()
	if err := o.write(ctx, other, store.Write{Key: o.tokenKey(), Value: store.Value{Bytes: []byte(r.Token)}})[0].Err; err != nil {
		return r, err
	}
	r.Epoch, err = store.Epoch(ctx, o.stores[other])
	return r, o.blame(other, err)
}

// checkVerified returns why reads may not switch to the other store, or nil.
func (o *Operator) checkVerified(ctx context.Context, status Status) error {
	const remedy = "run `recod migrate %[1]s copy`, and then `recod migrate %[1]s verify`"
	other := status.Phase.primary().other()
	if status.Verify.At.IsZero() {
		return fmt.Errorf("reads switch to %[2]s only after a clean verify in this phase: "+remedy, o.name, status.Other)
	}
	token := o.readAll(ctx, other, o.tokenKey())[0]
	if token.Err != nil {
		return token.Err
	}
	epoch, err := store.Epoch(ctx, o.stores[other])
	if err == nil && (string(token.Bytes) != status.Verify.Token || epoch != status.Verify.Epoch) {
		return fmt.Errorf("%[2]s has restarted, failed over or lost keys since it was verified: "+remedy, o.name, status.Other)
	}
	return o.blame(other, err)
}
