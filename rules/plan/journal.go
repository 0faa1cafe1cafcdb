package plan

import (
	"time"

	"github.com/recod/recod/sources/kafka"
)

// Journal has the settings of the journal, which records every page and every event.
type Journal struct {
	// Keep is how long a line is kept after it was written.
	Keep time.Duration
	// FeatureShare is the share of pages whose lines have the features that models saw.
	FeatureShare float64
	// Kafka is the topic that the lines go to. It is nil if they stay in each node's files.
	Kafka *kafka.Config
}

// IsTopic reports whether the journal is a Kafka topic. j may be nil.
func (j *Journal) IsTopic() bool { return j != nil && j.Kafka != nil }
