package journal

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/jsonlite"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// lineStart is how every line begins. The time at which the line was logged follows.
const lineStart = `{"v":1,"logged":"`

// blankTime holds the place of the logged time in an encoded line, until the line is queued.
const blankTime = "0000-00-00T00:00:00.000000Z"

// appendLine encodes a line, with the params that are declared. It does so by hand, because encoding/json would take
// a large part of the time of a page.
func appendLine(b []byte, l *Line, declared []*plan.Param) []byte {
	b = append(b, lineStart+blankTime+`","time":"`...)
	b = append(appendTime(b, l.Time), '"')
	b = appendOptional(b, "scene", l.Scene)
	b = appendOptional(b, "event", l.Event)
	b = appendParams(appendName(b, "params"), l.Params, declared)
	b = appendTexts(appendName(b, "items"), l.Items)
	b = appendOptional(b, "page_id", l.PageID)
	b = appendOptional(b, "event_id", l.EventID)
	b = appendOptional(b, "message", l.Message)
	b = appendOptional(b, "request_id", l.RequestID)
	if len(l.Assignments) > 0 {
		b = appendAssignments(appendName(b, "assignments"), l.Assignments)
	}
	if l.IsPage() {
		b = appendPageMembers(b, l)
	}
	return append(b, "}\n"...)
}

func appendPageMembers(b []byte, l *Line) []byte {
	if l.Limit != 0 {
		b = strconv.AppendInt(appendName(b, "limit"), int64(l.Limit), 10)
	}
	// The seed is text, because a signed 64-bit column cannot hold every seed.
	b = append(appendName(b, "seed"), '"')
	b = append(strconv.AppendUint(b, l.Seed, 10), '"')
	b = appendOptional(b, "cursor", l.Cursor)
	if len(l.Experiments) > 0 {
		b = append(appendName(b, "experiments"), '{')
		for _, name := range slices.Sorted(maps.Keys(l.Experiments)) {
			b = appendText(appendName(b, name), l.Experiments[name])
		}
		b = append(b, '}')
	}
	if len(l.Degraded) > 0 {
		b = appendTexts(appendName(b, "degraded"), l.Degraded)
	}
	b = appendOptional(b, "rules", l.Rules)
	if len(l.Rows) > 0 {
		b = appendArray(appendName(b, "rows"), l.Rows, appendRow)
	}
	if len(l.Samples) > 0 {
		b = appendSamples(appendName(b, "features"), l.Samples)
	}
	return b
}

func appendRow(b []byte, row Row) []byte {
	b = appendText(appendName(append(b, '{'), "scene"), row.Scene)
	b = appendText(appendName(b, "key"), row.Key)
	b = strconv.AppendInt(appendName(b, "count"), int64(row.Count), 10)
	return append(b, '}')
}

// appendParams writes each param as its declared type, so that a column has one type however callers spell its values.
func appendParams(b []byte, given map[string]any, declared []*plan.Param) []byte {
	b = append(b, '{')
	for _, p := range declared {
		v, ok, _ := p.Parse(value.Heap, given[p.Name]) // the engine has refused any invalid param
		if !ok {
			continue
		}
		b = appendName(b, p.Name)
		switch p.Type {
		case value.NumberType:
			b = appendFloat(b, v.Num)
		case value.FlagType:
			b = strconv.AppendBool(b, v.Num != 0)
		case value.ListType:
			b = appendTexts(b, idsOf(v))
		case value.VectorType:
			b = appendArray(b, v.Ref.([]float64), appendFloat)
		default:
			b = appendText(b, v.Text)
		}
	}
	return append(b, '}')
}

func idsOf(list value.Value) (ids []string) {
	for _, entry := range list.Ref.(*value.List).Entries() {
		ids = append(ids, entry.ID)
	}
	return ids
}

// appendFloat always writes a decimal point, so that a reader that samples the lines does not choose an integer column.
func appendFloat(b []byte, x float64) []byte {
	start := len(b)
	b = value.AppendNumber(b, x)
	if bytes.IndexByte(b[start:], '.') < 0 {
		b = append(b, ".0"...)
	}
	return b
}

// appendName begins a member of an object.
func appendName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(jsonlite.AppendQuote(b, name), ':')
}

// appendOptional writes a member unless its text is empty.
func appendOptional(b []byte, name, text string) []byte {
	if text == "" {
		return b
	}
	return appendText(appendName(b, name), text)
}

func appendTexts(b []byte, texts []string) []byte { return appendArray(b, texts, appendText) }

func appendArray[T any](b []byte, elements []T, appendElement func([]byte, T) []byte) []byte {
	b = append(b, '[')
	for i, element := range elements {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendElement(b, element)
	}
	return append(b, ']')
}

func appendText(b []byte, text string) []byte {
	if !utf8.ValidString(text) { // An id from another program's data can be any bytes, and DuckDB would refuse the file.
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return jsonlite.AppendQuote(b, text)
}

// appendTime writes a time in UTC, at the fixed width of blankTime. A time outside the years that RFC 3339 has is moved
// to the nearest time inside them.
func appendTime(b []byte, t time.Time) []byte {
	const firstSecond, lastSecond = -62135596800, 253402300799
	micros := t.Nanosecond() / 1000
	b = time.Unix(min(max(t.Unix(), firstSecond), lastSecond), 0).UTC().AppendFormat(b, time.RFC3339) // which Go formats fastest
	b = b[:len(b)-len("Z")]
	point := len(b)
	b = strconv.AppendInt(b, int64(1_000_000+micros), 10) // The leading 1 keeps the zeros, and makes room for the point.
	b[point] = '.'
	return append(b, 'Z')
}
