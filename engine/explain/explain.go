// Package explain describes recod's work for people: what one request read and did to its candidates, the graph of a plan,
// and the active rules without their secrets. docs/openapi.yaml specifies the JSON of Account and Graph.
package explain

// Milliseconds is a time from the start of the request, or a duration.
type Milliseconds float64

// Account is the explanation of one request: what it read, and what became of its candidates.
type Account struct {
	Took    Milliseconds `json:"took_ms"`
	Reads   []*Read      `json:"reads"`
	Entries []Entry      `json:"entries"`
	Steps   []Step       `json:"steps"`
	// Counters has the counts of the page's items in each counter that the request read.
	Counters []Counter `json:"counters,omitempty"`
	// Models explains the scores that models gave to the first items of the page, and to the item that the caller asked about.
	Models []ModelScore `json:"models,omitempty"`
	// Why says what became of the item that the caller asked about, if any.
	Why string `json:"why,omitempty"`
	// WhyItem is the id of the item that Why is about. It is empty if no such item was found.
	WhyItem string `json:"why_item,omitempty"`
	// Fallback has the ids of the page's items that came from a fallback, in the page's order.
	Fallback []string `json:"fallback,omitempty"`
	// FallbackReason says why the items in Fallback were needed. A page of rows has a line for each row that has such items.
	FallbackReason string `json:"fallback_reason,omitempty"`
	// Earlier is how many items the earlier pages of the feed served.
	Earlier int `json:"earlier,omitempty"`
	// End says why a feed has no next page. It is empty if there is a next page, or the scene does not page.
	End string `json:"end,omitempty"`
}

// Read is how one source was read or computed. A per-item source has a Read for each pass that needs it.
type Read struct {
	Source string       `json:"source"`
	Pass   string       `json:"pass,omitempty"`
	Start  Milliseconds `json:"start_ms"`
	End    Milliseconds `json:"end_ms"`
	// Outcome is in words, such as "20 ids" or "not read: its each is empty".
	Outcome string `json:"outcome"`
	Failed  bool   `json:"failed,omitempty"`
	Keys    []Key  `json:"keys,omitempty"`
}

// Counter is one counter, as of the request's time.
type Counter struct {
	// Name is a list, or RECORD.FIELD.
	Name string `json:"name"`
	// Counts has the count of each item of the page, by its id. It lacks an item for which the counter was not read.
	Counts map[string]float64 `json:"counts"`
}

// ModelScore is the score that a model gave to one item.
type ModelScore struct {
	Model string  `json:"model"`
	Pass  string  `json:"pass"`
	Item  string  `json:"item"`
	Score float64 `json:"score"`
	// Expected plus the features' contributions is the raw score. For a model that predicts a chance, that is in log odds.
	Expected float64 `json:"expected"`
	// Features are ordered by the size of their contributions.
	Features []Feature `json:"features"`
}

// Feature is one feature of an item.
type Feature struct {
	Name string `json:"name"`
	// Value is a float64, a bool or a string, or nil if it is missing.
	Value        any     `json:"value"`
	Contribution float64 `json:"contribution"`
}

// Key is one key of a read.
type Key struct {
	Key string `json:"key"`
	// Tier is the store or Bloom filter that answered. It is empty if none answered in time.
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

// Step is one change to the candidates of a pass: the merge, a guarantee such as `never`, a step of the rules, or the cut
// to a page.
type Step struct {
	Pass string `json:"pass"`
	Name string `json:"name"`
	// Rule is the text of the step's expression. Place is its file, line and column.
	Rule    string       `json:"rule,omitempty"`
	Place   string       `json:"place,omitempty"`
	Merges  bool         `json:"merges,omitempty"` // the step is the merge of its pass's entries
	In      int          `json:"in"`
	Out     int          `json:"out"`
	Took    Milliseconds `json:"took_ms"`
	Skipped string       `json:"skipped,omitempty"` // why the step was skipped, if it was
	Dropped []string     `json:"dropped,omitempty"`
	Moved   []Move       `json:"moved,omitempty"`
	// Duplicates is how many of a merge's In were merged into the same item of another entry. They were not dropped.
	Duplicates int `json:"duplicates,omitempty"`
}

// Move is an item whose order a step changed, relative to the other items that the step kept. Positions count from 1.
type Move struct {
	ID   string `json:"id"`
	From int    `json:"from"`
	To   int    `json:"to"`
}
