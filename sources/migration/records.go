package migration

import (
	"context"
	"fmt"
	"time"

	"github.com/recod/recod/sources/internal/zookeeper"
)

// CopyRecord is how far a copy has come.
type CopyRecord struct {
	// Parts counts the finished parts, out of the package's constant Parts.
	Parts int `json:"parts"`
	// LeftExtra is set if the finished parts have keys that only the other store holds.
	LeftExtra bool `json:"left_extra"`
}

// VerifyRecord records a verify that found the stores equal.
type VerifyRecord struct {
	At time.Time `json:"at"`
	// Seal is the seal that was put on the other store before the comparison began.
	Seal Seal `json:"seal"`
}

// stepRecord is a record with the step in which the record was made. The record is valid only in that step.
type stepRecord[T any] struct {
	Step   int `json:"step"`
	Record T   `json:"record"`
}

// loadRecord reads the record in a znode. It returns the zero record if there is no record for the step.
func loadRecord[T any](s *zookeeper.Session, node string, step int) (none T, err error) {
	data, err := s.Get(node)
	if err != nil {
		return none, err
	}
	var saved stepRecord[T]
	if err := decode(data, &saved); err != nil {
		return none, fmt.Errorf("ZooKeeper's node %s: %w", node, err)
	}
	if saved.Step != step {
		return none, nil
	}
	return saved.Record, nil
}

// saveRecord writes a record for the step to the migration's child znode called name.
func (o *Operator) saveRecord(ctx context.Context, name string, step int, record any) error {
	return o.withSession(ctx, func(s *zookeeper.Session) error {
		return s.Put(o.node.Child(name), encode(stepRecord[any]{step, record}))
	})
}
