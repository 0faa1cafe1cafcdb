package migration

import (
	"context"
	"fmt"
	"time"

	"github.com/recod/recod/sources/internal/zookeeper"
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
	// Seal was put on the other store beforehand.
	Seal Seal `json:"seal"`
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
