package plan

import "time"

// Journal has the settings of the journal, which records every page and every event.
type Journal struct {
	// Keep is how long a line is kept after it was written.
	Keep time.Duration
}
