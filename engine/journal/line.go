// Package journal records pages and events in files, reads them back, and erases a user's lines. It also writes the
// served log. docs/formats.md specifies the lines and the files.
//
// A writer appends to an open file, whose name other programs skip. Only a file of whole lines gets a finished name. So a
// crash, a full disk or a write that is under way never shows DuckDB or Spark half a line.
//
// A journal can be a Kafka topic. The files are then only a node's outbox, from which a sender takes their lines to the brokers.
// So a page never waits for Kafka, and an outage costs only disk. Readers sort the topic's lines, and drop any that came twice.
package journal

import (
	"time"

	"github.com/recod/recod/models"
)

const version = 1

// Line is one page or one event. A page has a Scene, and an event has an Event.
type Line struct {
	// Logged is when the node recorded the line. The journal sets it.
	Logged time.Time
	// Time is the now() of a page, or when an event happened. A late event's Time is before its Logged.
	Time time.Time
	// Params has the params that the caller gave. They are written in any form that a request takes. They are read as their
	// declared types: string, float64, bool, []string or []float64.
	Params map[string]any
	// Items are the ids on a page, in order, or the ids that an event is about.
	Items []string
	// PageID is a page's own id, or the id of the page that led to an event.
	PageID string
	// RequestID is the id of the request that asked for the page or sent the event, or "".
	RequestID string
	// Assignments has the line's user in each experiment that a page came to, or in every experiment for an event.
	Assignments []Assignment

	Event   string
	EventID string
	// Message is the name of the input's message that brought the event, as PARTITION@OFFSET, or "".
	Message string

	Scene       string
	Limit       int // 0 if the request left the limit to the scene
	Seed        uint64
	Cursor      string
	Experiments map[string]string // the arm in each experiment that the page came to
	Degraded    []string
	Rules       string // the digest of the rules that made the page
	// Rows divides the Items, if the page's rows are scenes.
	Rows []Row
	// Samples has the features that each model saw, for the items that ItemsOf gives for the model's scene.
	Samples []*models.Sample

	text string
}

// Text returns the JSON from which a Source read the line, with no line feed.
func (l *Line) Text() string { return l.text }

// IsPage reports whether the line is a page. Otherwise it is an event.
func (l *Line) IsPage() bool { return l.Scene != "" }

// Row is a run of a page's items that one scene made.
type Row struct {
	Scene, Key string
	Count      int
}

// ItemsOf returns the items that a scene put on a page: all of them, or those of the scene's first row. It returns nil if there are none.
func (l *Line) ItemsOf(scene string) []string {
	if l.Scene == scene {
		return l.Items
	}
	items := l.Items
	for _, row := range l.Rows {
		count := min(max(row.Count, 0), len(items))
		if row.Scene == scene {
			return items[:count]
		}
		items = items[count:]
	}
	return nil
}
