// Package served defines the lines of the served log, and reads files of requests.
// docs/formats.md specifies its lines.
package served

import "time"

// Version is the version of the lines that this release writes.
const Version = 1

// Line is one line of a served log: a request, and the page that answered it.
type Line struct {
	Version int            `json:"v"`
	Time    time.Time      `json:"time,omitzero"`
	Scene   string         `json:"scene"`
	Params  map[string]any `json:"params"`
	Limit   int            `json:"limit,omitempty"`
	Seed    *uint64        `json:"seed,omitempty"`
	Cursor  string         `json:"cursor,omitempty"`

	Experiments map[string]string `json:"experiments,omitempty"`
	IDs         []string          `json:"ids"`
	Degraded    []string          `json:"degraded,omitempty"`
	Rules       string            `json:"rules"`
}
