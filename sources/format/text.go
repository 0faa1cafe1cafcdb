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

// fieldSeparator parts the elements of a list or a vector in a field, as it does in a loaded file.
const fieldSeparator = "|"

// isText is false for the native format too, which starts with its version.
func isText(data []byte) bool { return utf8.Valid(data) && (len(data) == 0 || data[0] >= '\t') }

// checkPlain refuses text that a program printed as a list, since its brackets and quotes would end up in the ids.
func checkPlain(text string) error {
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
		if err := checkPlain(string(data)); err != nil {
			return nil, err
		}
		return found(f.parseList(string(data)))
	}
	return found(parse(schema.Type, string(data)))
}

func (f Format) parseList(text string) (value.Value, error) {
	members := make([]store.Member, 0, min(strings.Count(text, f.Separator), limit.ListEntries)+1)
	for entry := range strings.SplitSeq(text, f.Separator) {
		id, score := entry, ""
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
	return list(members)
}

var errTooManyEntries = fmt.Errorf("it has more than the limit of %d entries", limit.ListEntries)

// list makes a list in the order of its members. Either all have scores, or none has.
func list(members []store.Member) (value.Value, error) {
	if len(members) > limit.ListEntries {
		return value.Value{}, errTooManyEntries
	}
	l := value.Heap.NewList(len(members))
	for _, m := range members {
		score := 1 / float64(len(l.Entries)+1)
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

// parse reads a value that is not a record from text.
func parse(t value.Type, text string) (v value.Value, err error) {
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

// parseListField reads a|b, or a list that a program printed. Text with only commas is one value,
// since recod has always stored a list of one value so.
func parseListField(text string) (value.Value, error) {
	elements, printed, err := spelling.PrintedList(text)
	// recod stores the values "[a" and "b]" as [a|b].
	hasBareSeparator := func(e spelling.Element) bool { return !e.Quoted && strings.Contains(e.Text, fieldSeparator) }
	isTitle := strings.HasPrefix(text, "[") && len(elements) == 1 && isBareWord(elements[0]) // as recod stores [REC]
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
	return list(members)
}

func isBareWord(e spelling.Element) bool {
	_, err := strconv.ParseFloat(e.Text, 64)
	return !e.Quoted && err != nil
}

// spellListField undoes parseListField. A separator at the end keeps values such as [REC] from reading as a printed list.
func spellListField(l *value.List) (string, error) {
	text, err := Format{Separator: fieldSeparator}.spellList(l)
	if _, printed, _ := spelling.PrintedList(text); printed {
		text += fieldSeparator
	}
	return text, err
}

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
		text, err := f.spellList(cell.List())
		return []byte(text), cmp.Or(err, checkPlain(text))
	}
	text, err := spell(schema.Type, cell.Value())
	return []byte(text), err
}

func (f Format) spellList(l *value.List) (string, error) {
	entries := make([]string, len(l.Entries))
	for i, e := range l.Entries {
		entries[i] = e.ID
		if f.ScoreSeparator != "" {
			entries[i] += f.ScoreSeparator + number(e.Score)
		}
		// Looking in the id with what follows it also finds a separator that starts in one and ends in the other.
		if strings.Index(entries[i]+f.Separator, f.Separator) < len(entries[i]) {
			return "", fmt.Errorf("the id %.40q has the separator %q in it", e.ID, f.Separator)
		} else if e.ID != strings.TrimSpace(e.ID) {
			return "", fmt.Errorf("the id %.40q starts or ends with a space, which text does not keep", e.ID)
		}
	}
	return strings.Join(entries, f.Separator), nil
}

// spell undoes parse.
func spell(t value.Type, v value.Value) (string, error) {
	switch t {
	case value.NumberType:
		return number(v.Num), nil
	case value.FlagType:
		return strconv.FormatBool(v.Num != 0), nil
	case value.TimeType:
		return v.Go(t).(time.Time).Format(time.RFC3339Nano), nil
	case value.ListType:
		return spellListField(v.List())
	case value.VectorType:
		var elements []string
		for _, x := range v.Ref.([]float64) {
			elements = append(elements, number(x))
		}
		return strings.Join(elements, fieldSeparator), nil
	}
	return v.Text, nil
}

func number(x float64) string { return string(value.AppendNumber(nil, x)) }
