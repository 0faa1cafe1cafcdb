package eventlog

import (
	"fmt"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
)

// retryWindow is how long after an event the same event counts as a retry, in milliseconds. It is the same for a live event.
const retryWindow = int64(10 * time.Minute / time.Millisecond)

// retries finds the events of a file that were sent more than once. It takes 8 bytes for each row that has an event_id.
type retries struct {
	hashes column[uint64] // by an event's first row; 0 if the event has no id
	text   []byte         // reused for each event
}

// add notes the id of the event that starts at a row.
func (r *retries) add(row int, e Event, id string) {
	r.text = r.text[:0]
	for _, texts := range [][]string{{id, e.Name, e.User}, e.Items} {
		for _, text := range texts {
			r.text = strconv.AppendQuote(r.text, text)
		}
	}
	hash := xxhash.Sum64(r.text)
	for name, v := range e.Params { // A sum does not depend on the order of the params.
		r.text = fmt.Appendf(r.text[:0], "%s=%#v", name, v)
		hash += xxhash.Sum64(r.text)
	}
	r.hashes.set(row, hash)
}

// removeFrom returns a whole log without the events that repeat a recent event's name, id, user, items and params.
func (r *retries) removeFrom(l *Log) *Log {
	if r.hashes.len == 0 {
		return l
	}
	seen := map[uint64]bool{}
	var recent []int32 // the first rows of the events in seen, oldest first
	kept := make([]int32, 0, l.Len())
	isRetry := false
	for position := range l.Len() {
		row := l.rowAt(position)
		for len(recent) > 0 && l.time.at(row)-l.time.at(int(recent[0])) > retryWindow {
			delete(seen, r.hashes.at(int(recent[0])))
			recent = recent[1:]
		}
		hash := r.hashes.at(row)
		if !l.continues.at(row) {
			isRetry = seen[hash]
		}
		if isRetry {
			continue
		}
		kept = append(kept, int32(row))
		if hash != 0 {
			seen[hash] = true
			recent = append(recent, int32(row))
		}
	}
	return &Log{l.table, func() []int32 { return kept }, 0, len(kept)}
}
