package journal

import (
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// repeats finds retried events among lines that come in the order in which they were logged. A retry that went to
// another node, or came after a restart, is in the journal twice. So is an input's message that was delivered again.
type repeats struct {
	seen  map[eventHash]struct{}
	order []seenEvent // oldest first
	text  []byte      // reused for each event

	partitions map[string]*lastMessages
}

// eventHash has 128 bits, so that two different events never have the same hash in practice.
type eventHash [2]uint64

var hashSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

type seenEvent struct {
	hash   eventHash
	logged int64 // in Unix microseconds; a time.Time has a pointer for the garbage collector to scan
}

// isRepeat reports whether a line is an event with the same name, id, params and items as a recent event, or as an earlier
// delivery of its message.
func (r *repeats) isRepeat(l *Line) bool {
	if l.EventID == "" {
		return false
	}
	hash := r.hash(l)
	isRetry := r.isRetry(hash, l.Logged.UnixMicro())
	isRedelivery := l.Message != "" && r.isRedelivery(hash, l.Message)
	return isRetry || isRedelivery
}

// isRetry notes an event, and reports whether it was already logged within the window.
func (r *repeats) isRetry(hash eventHash, logged int64) bool {
	for len(r.order) > 0 && logged-r.order[0].logged > limit.RepeatWindow.Microseconds() {
		delete(r.seen, r.order[0].hash)
		r.order = r.order[1:]
	}
	if has(r.seen, hash) {
		return true
	}
	if r.seen == nil {
		r.seen = map[eventHash]struct{}{}
	}
	r.seen[hash] = struct{}{}
	r.order = append(r.order, seenEvent{hash, logged})
	return false
}

// lastMessages has at least the last batch of one partition's messages. They are kept in two sets, so that the older can be dropped whole.
type lastMessages struct{ current, previous map[eventHash]struct{} }

// isRedelivery notes a message's event, and reports whether it is among the last of its partition. A window of time would not do,
// because a message comes again only once a node and the brokers are back.
func (r *repeats) isRedelivery(event eventHash, message string) bool {
	partition, offset, _ := strings.Cut(message, "@")
	last := r.partitions[partition]
	if last == nil {
		if r.partitions == nil {
			r.partitions = map[string]*lastMessages{}
		}
		last = &lastMessages{}
		r.partitions[strings.Clone(partition)] = last
	}
	event[0] += maphash.String(hashSeeds[0], offset)
	if has(last.current, event) || has(last.previous, event) {
		return true
	}
	if last.current == nil || len(last.current) == limit.InputBatch {
		last.previous = last.current
		last.current = map[eventHash]struct{}{}
	}
	last.current[event] = struct{}{}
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
