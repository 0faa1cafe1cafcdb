package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// fieldSeparator separates the elements of a list or a vector inside one field, as in a loaded file.
const fieldSeparator = "|"

// isText reports whether data is UTF-8 whose first byte is not below a tab. A value in the native format is never text,
// because it starts with a low version byte.
func isText(data []byte) bool { return utf8.Valid(data) && (len(data) == 0 || data[0] >= '\t') }

// checkNotBracketed refuses a list that a program printed in brackets, since the brackets and quotes would end up in
// the ids.
func checkNotBracketed(text string) error {
	if strings.HasPrefix(text, "[") && json.Valid([]byte(text)) {
		return errors.New("it is a JSON array, which needs format: json")
	}
	if elements, _, _ := spelling.PrintedList(text); len(elements) > 1 || len(elements) == 1 && elements[0].Quoted {
		return errors.New("it is a list in brackets: store it with only the separator between its entries")
	}
	return nil
}

func (f Format) decodeText(schema *value.Schema, data []byte) (*value.Cell, error) {
	switch {
	case !isText(data):
		return nil, errors.New("it is binary, or not UTF-8")
	case schema.Type == value.ListType:
		if err := checkNotBracketed(string(data)); err != nil {
			return nil, err
		}
		return cellOf(f.parseList(string(data)))
	}
	return cellOf(parseValue(schema.Type, string(data)))
}

// parseList splits text at the format's separators. It trims spaces and skips empty entries.
func (f Format) parseList(text string) (value.Value, error) {
	members := make([]store.Member, 0, min(strings.Count(text, f.Separator), limit.ListEntries)+1)
	for entry := range strings.SplitSeq(text, f.Separator) {
		id := entry
		score := ""
		if at := strings.LastIndex(entry, f.ScoreSeparator); at >= 0 && f.ScoreSeparator != "" {
			id = entry[:at]
			score = entry[at+len(f.ScoreSeparator):]
		}
		if strings.TrimSpace(entry) != "" {
			members = append(members, store.Member{Name: strings.TrimSpace(id), Value: strings.TrimSpace(score)})
		}
		if len(members) > limit.ListEntries {
			break
		}
	}
	return buildList(members)
}

var errTooManyEntries = fmt.Errorf("it has more than the limit of %d entries", limit.ListEntries)

// buildList returns a list of the members, in their order. Either every member has a score or none does. Without
// scores, the entry at rank n scores 1/n.
func buildList(members []store.Member) (value.Value, error) {
	if len(members) > limit.ListEntries {
		return value.Value{}, errTooManyEntries
	}
	l := value.Heap.NewList(len(members))
	for _, m := range members {
		score := 1 / float64(l.Len()+1)
		ok := true
		if m.Value != "" {
			score, ok = value.ParseNumber(m.Value)
		}
		switch {
		case !ok:
			return value.Value{}, fmt.Errorf("the score %.40q of %.40q is not a number", m.Value, m.Name)
		case (m.Value == "") != (members[0].Value == ""):
			return value.Value{}, fmt.Errorf("only one of %.40q and %.40q has a score", members[0].Name, m.Name)
		case m.Name == "":
			return value.Value{}, errors.New("an id is empty")
		}
		l.Add(value.NewEntry(m.Name, score))
	}
	return value.Value{Ref: l}, nil
}

// parseValue parses text as a value of type t, which must not be a record.
func parseValue(t value.Type, text string) (v value.Value, err error) {
	trimmed := strings.TrimSpace(text)
	ok := true
	switch t {
	case value.TextType:
		v.Text = text
	case value.NumberType:
		v.Num, ok = value.ParseNumber(trimmed)
	case value.FlagType:
		var flag bool
		flag, ok = value.ParseFlag(trimmed)
		v = value.OfFlag(flag)
	case value.TimeType:
		at, err := (&spelling.Times{Calendar: true}).Parse(trimmed)
		return value.OfTime(at), err
	case value.ListType:
		return parseListField(trimmed)
	case value.VectorType:
		v.Ref, ok = parseVector(trimmed)
	}
	if !ok {
		return v, fmt.Errorf("%.40q is not a %s", text, t)
	}
	return v, nil
}

// parseListField parses a list inside one field: either a|b, or a list that a program printed in brackets. Commas alone
// do not separate entries, because recod stores a list whose only entry is "a,b" as a,b.
func parseListField(text string) (value.Value, error) {
	elements, printed, err := spelling.PrintedList(text)
	// recod stores the values "[a" and "b]" as [a|b].
	hasBareSeparator := func(e spelling.Element) bool { return !e.Quoted && strings.Contains(e.Text, fieldSeparator) }
	// A single word in brackets, such as the film title [REC], is one entry that includes the brackets.
	isTitle := strings.HasPrefix(text, "[") && len(elements) == 1 && isBareWord(elements[0])
	if !printed || isTitle || err != nil && strings.Contains(text, fieldSeparator) || slices.ContainsFunc(elements, hasBareSeparator) {
		return Format{Separator: fieldSeparator}.parseList(text)
	}
	if err != nil {
		return value.Value{}, err
	}
	var members []store.Member
	for _, e := range elements {
		id := strings.TrimSpace(e.Text)
		if !e.Quoted {
			id, err = spelling.Whole(id)
			if err != nil {
				return value.Value{}, err
			}
		}
		if id != "" {
			members = append(members, store.Member{Name: id})
		}
	}
	return buildList(members)
}

// isBareWord reports whether an element of a printed list is neither quoted nor a number.
func isBareWord(e spelling.Element) bool {
	_, err := strconv.ParseFloat(e.Text, 64)
	return !e.Quoted && err != nil
}

// formatListField is the inverse of parseListField. It appends a separator to text such as [REC], which could otherwise
// be taken for a printed list.
func formatListField(l *value.List) (string, error) {
	text, err := Format{Separator: fieldSeparator}.formatList(l)
	if _, printed, _ := spelling.PrintedList(text); printed {
		text += fieldSeparator
	}
	return text, err
}

// parseVector parses numbers that are in a printed list, or separated by spaces or fieldSeparator.
func parseVector(text string) (vector []float64, ok bool) {
	elements, printed, err := spelling.PrintedList(text)
	if !printed {
		for part := range strings.FieldsSeq(strings.ReplaceAll(text, fieldSeparator, " ")) {
			elements = append(elements, spelling.Element{Text: part})
		}
	}
	vector = make([]float64, len(elements))
	for i, e := range elements {
		vector[i], ok = value.ParseNumber(e.Text)
		if !ok {
			return nil, false
		}
	}
	return vector, err == nil
}

func (f Format) encodeText(schema *value.Schema, cell *value.Cell) ([]byte, error) {
	if schema.Type == value.ListType {
		text, err := f.formatList(cell.List())
		return []byte(text), cmp.Or(err, checkNotBracketed(text))
	}
	text, err := formatValue(schema.Type, cell.Value())
	return []byte(text), err
}

// formatList is the inverse of parseList. It refuses an id that parseList would not read back unchanged.
func (f Format) formatList(l *value.List) (string, error) {
	entries := make([]string, l.Len())
	for i, e := range l.Entries() {
		entries[i] = e.ID
		if f.ScoreSeparator != "" {
			entries[i] += f.ScoreSeparator + formatNumber(e.Score)
		}
		// Appending the separator also catches a match that starts in the entry and ends in the separator after it.
		if strings.Index(entries[i]+f.Separator, f.Separator) < len(entries[i]) {
			return "", fmt.Errorf("the id %.40q has the separator %q in it", e.ID, f.Separator)
		}
		if e.ID != strings.TrimSpace(e.ID) {
			return "", fmt.Errorf("the id %.40q starts or ends with a space, which text does not keep", e.ID)
		}
	}
	return strings.Join(entries, f.Separator), nil
}

// formatValue is the inverse of parseValue.
func formatValue(t value.Type, v value.Value) (string, error) {
	switch t {
	case value.NumberType:
		return formatNumber(v.Num), nil
	case value.FlagType:
		return strconv.FormatBool(v.Num != 0), nil
	case value.TimeType:
		return v.Go(t).(time.Time).Format(time.RFC3339Nano), nil
	case value.ListType:
		return formatListField(v.List())
	case value.VectorType:
		var elements []string
		for _, x := range v.Ref.([]float64) {
			elements = append(elements, formatNumber(x))
		}
		return strings.Join(elements, fieldSeparator), nil
	}
	return v.Text, nil
}

func formatNumber(x float64) string { return string(value.AppendNumber(nil, x)) }
