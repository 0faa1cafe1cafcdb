package plan

import "time"

// Journal has the settings of the journal, which records every page and every event.
type Journal struct {
	// Keep is how long a line is kept after it was written.
	Keep time.Duration
	// FeatureShare is the share of pages whose lines have the features that models saw.
	FeatureShare float64
}
