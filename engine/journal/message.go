package journal

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A message's key says what its value is. Keys are unique, so a topic that is compacted loses no line.
const (
	linePrefix    = "v1/line/"    // LOGGED/HASH follows
	partPrefix    = "v1/part/"    // LOGGED/HASH/START/SIZE follows
	erasurePrefix = "v1/erasure/" // a random name follows
)

// messageOverhead is more than a batch of one message needs beside its value.
const messageOverhead = 256

var (
	errNewerMessage = errors.New("the message is in a newer format, and this recod reads format 1")
	errForeign      = errors.New("recod did not write the message")
)

// lineID identifies a line, however often and from whichever file it is sent.
type lineID struct {
	logged int64 // in Unix microseconds
	hash   uint64
}

// identifier gives ids to the lines of one file, in order.
type identifier struct {
	logged int64
	taken  map[uint64]struct{} // by the lines that were logged at that time
}

func (i *identifier) idOf(l *Line) lineID {
	id := lineID{l.Logged.UnixMicro(), xxhash.Sum64String(l.text)}
	if i.taken == nil || id.logged != i.logged {
		i.logged = id.logged
		i.taken = emptied(i.taken)
	}
	// A batch can have the same event twice, and both can be logged in one microsecond.
	for has(i.taken, id.hash) {
		id.hash++
	}
	i.taken[id.hash] = struct{}{}
	return id
}

func has[K comparable](set map[K]struct{}, key K) bool {
	_, ok := set[key]
	return ok
}

// emptied returns an empty set. It reuses only a small one, because clearing a map takes as long as the map was ever large.
func emptied(set map[uint64]struct{}) map[uint64]struct{} {
	if set == nil || len(set) > 8 {
		return map[uint64]struct{}{}
	}
	clear(set)
	return set
}

func (id lineID) key(prefix string) []byte {
	key := strconv.AppendInt(append(make([]byte, 0, 48), prefix...), id.logged, 10)
	return strconv.AppendUint(append(key, '/'), id.hash, 16)
}

// appendMessages appends the message of a line. A line of more than maxValue bytes is divided among several messages.
func appendMessages(messages []*kgo.Record, id lineID, text []byte, maxValue int) []*kgo.Record {
	if len(text) <= maxValue {
		return append(messages, &kgo.Record{Key: id.key(linePrefix), Value: text})
	}
	for start := 0; start < len(text); start += maxValue {
		key := fmt.Appendf(id.key(partPrefix), "/%d/%d", start, len(text))
		messages = append(messages, &kgo.Record{Key: key, Value: text[start:min(start+maxValue, len(text))]})
	}
	return messages
}

// sentLine is a line as a topic has it.
type sentLine struct {
	id   lineID
	text []byte
	keys [][]byte // of its messages
}

// assembler turns the messages of one partition into lines. It holds the divided lines whose last part has not yet come.
type assembler map[lineID]*sentLine

// add returns the line that a message is or completes, or else nil.
func (a assembler) add(key, value []byte) (*sentLine, error) {
	if rest, ok := bytes.CutPrefix(key, []byte(linePrefix)); ok {
		id, err := parseID(string(rest))
		if err != nil {
			return nil, err
		}
		return &sentLine{id, value, [][]byte{key}}, nil
	}
	if rest, ok := bytes.CutPrefix(key, []byte(partPrefix)); ok {
		return a.addPart(key, strings.SplitN(string(rest), "/", 4), value)
	}
	format, _, _ := strings.Cut(string(key), "/")
	digits, isVersion := strings.CutPrefix(format, "v")
	number, _ := strconv.Atoi(digits)
	if isVersion && number > 1 && len(format) < len(key) {
		return nil, errNewerMessage
	}
	return nil, errForeign
}

func (a assembler) addPart(key []byte, fields []string, value []byte) (*sentLine, error) {
	if len(fields) != 4 {
		return nil, errForeign
	}
	id, idErr := parseID(fields[0] + "/" + fields[1])
	start, startErr := strconv.Atoi(fields[2])
	size, sizeErr := strconv.Atoi(fields[3])
	if errors.Join(idErr, startErr, sizeErr) != nil || start < 0 || size > maxLineBytes || start > size || len(value) > size-start {
		return nil, errForeign
	}
	line := a[id]
	if line == nil {
		line = &sentLine{id: id}
		a[id] = line
	}
	line.keys = append(line.keys, bytes.Clone(key))
	// A sender that was interrupted sends parts again, perhaps of another size. A part after a gap has lost its start to retention.
	if start <= len(line.text) && start+len(value) > len(line.text) {
		line.text = append(line.text[:start], value...)
	}
	if len(line.text) < size {
		return nil, nil
	}
	delete(a, id)
	return line, nil
}

func parseID(text string) (lineID, error) {
	loggedText, hashText, _ := strings.Cut(text, "/")
	logged, loggedErr := strconv.ParseInt(loggedText, 10, 64)
	hash, hashErr := strconv.ParseUint(hashText, 16, 64)
	if loggedErr != nil || hashErr != nil {
		return lineID{}, errForeign
	}
	return lineID{logged, hash}, nil
}
