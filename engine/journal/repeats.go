package journal

import (
	"fmt"
	"hash/maphash"

	"github.com/recod/recod/internal/limit"
)

// repeats finds retried events among lines that come in the order in which they were logged. A retry that went to
// another node, or came after a restart, is in the journal twice.
type repeats struct {
	seen  map[eventHash]struct{}
	order []seenEvent // oldest first
	text  []byte      // reused for each event
}

// eventHash has 128 bits, so that two different events never have the same hash in practice.
type eventHash [2]uint64

var hashSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

type seenEvent struct {
	hash   eventHash
	logged int64 // in Unix microseconds; a time.Time has a pointer for the garbage collector to scan
}

// isRepeat reports whether a line is an event with the same name, id, params and items as a recent event.
func (r *repeats) isRepeat(l *Line) bool {
	if l.EventID == "" {
		return false
	}
	logged := l.Logged.UnixMicro()
	for len(r.order) > 0 && logged-r.order[0].logged > limit.RepeatWindow.Microseconds() {
		delete(r.seen, r.order[0].hash)
		r.order = r.order[1:]
	}
	hash := r.hash(l)
	if _, ok := r.seen[hash]; ok {
		return true
	}
	if r.seen == nil {
		r.seen = map[eventHash]struct{}{}
	}
	r.seen[hash] = struct{}{}
	r.order = append(r.order, seenEvent{hash, logged})
	return false
}

func (r *repeats) hash(l *Line) eventHash {
	hash := r.hashOf(appendTexts(appendText(appendText(r.text[:0], l.Event), l.EventID), l.Items))
	for name, given := range l.Params { // A sum does not depend on the order of the params.
		text := appendText(r.text[:0], name)
		switch given := given.(type) {
		case string:
			text = appendText(text, given)
		case float64:
			text = appendFloat(text, given)
		case []string:
			text = appendTexts(text, given)
		default:
			text = fmt.Append(text, given)
		}
		param := r.hashOf(text)
		hash[0] += param[0]
		hash[1] += param[1]
	}
	return hash
}

// hashOf returns the hash of text, and keeps the memory of text for reuse.
func (r *repeats) hashOf(text []byte) eventHash {
	r.text = text
	return eventHash{maphash.Bytes(hashSeeds[0], text), maphash.Bytes(hashSeeds[1], text)}
}
