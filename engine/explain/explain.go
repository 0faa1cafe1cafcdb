// Package explain is the account of one request: what it read, and what became of its candidates.
// docs/openapi.yaml specifies its JSON.
package explain

// Milliseconds is a time from the start of the request, or a duration.
type Milliseconds float64

// Account is what happened in a request.
type Account struct {
	Took    Milliseconds `json:"took_ms"`
	Reads   []*Read      `json:"reads"`
	Entries []Entry      `json:"entries"`
	Steps   []Step       `json:"steps"`
	// Why says what became of the item that was asked about, if one was.
	Why string `json:"why,omitempty"`
}

// Read is the settling of one source. A per-item source has one in each pass that needs it.
type Read struct {
	Source string       `json:"source"`
	Pass   string       `json:"pass,omitempty"`
	Start  Milliseconds `json:"start_ms"`
	End    Milliseconds `json:"end_ms"`
	// Outcome is in words, such as "20 ids" or "not read: its when is false".
	Outcome string `json:"outcome"`
	Failed  bool   `json:"failed,omitempty"`
	Keys    []Key  `json:"keys,omitempty"`
}

// Key is one key of a read.
type Key struct {
	Key string `json:"key"`
	// Tier is the store or filter that answered; empty if none did in time.
	Tier  string       `json:"tier"`
	State string       `json:"state"` // found, absent or failed
	At    Milliseconds `json:"at_ms"`
}

// Entry is what one entry of recall, fallback or pins brought.
type Entry struct {
	Pass    string `json:"pass"`
	Name    string `json:"name"`
	Items   int    `json:"items"`
	Skipped bool   `json:"skipped,omitempty"`
}

// Step is one change to the candidates of a pass: a step of the rules, or a guarantee, or the cut to a page.
type Step struct {
	Pass string `json:"pass"`
	Name string `json:"name"`
	// Rule is the text of its expression, and Place its file, line and column.
	Rule    string       `json:"rule,omitempty"`
	Place   string       `json:"place,omitempty"`
	Merges  bool         `json:"merges,omitempty"` // the entries of its pass
	In      int          `json:"in"`
	Out     int          `json:"out"`
	Took    Milliseconds `json:"took_ms"`
	Skipped string       `json:"skipped,omitempty"` // why
	Dropped []string     `json:"dropped,omitempty"`
	Moved   []Move       `json:"moved,omitempty"`
}

// Move is an item that a step put in another order among those that it kept. Positions count from 1.
type Move struct {
	ID   string `json:"id"`
	From int    `json:"from"`
	To   int    `json:"to"`
}
