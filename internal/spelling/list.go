package spelling

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// NoSeparator is the separator of a column in which each cell is one value.
const NoSeparator = "none"

// SeparatorError is the error for a cell that could be one value or several.
type SeparatorError struct {
	Text string
	// Separator would split Text into several values.
	Separator string
}

func (e *SeparatorError) Error() string {
	return fmt.Sprintf("%.60q could be one value, or several separated by %q", e.Text, e.Separator)
}

// otherSeparators are separators that people put between values, but that may also occur within a value.
var otherSeparators = []string{";", ",", "；", "，", "、", "\n", "\t", " / "}

// OtherSeparator returns a separator other than | that occurs in text, or "" if there is none.
func OtherSeparator(text string) string {
	for _, separator := range otherSeparators {
		if strings.Contains(text, separator) {
			return separator
		}
	}
	return ""
}

// Lists reads the list cells of one column.
type Lists struct {
	// Separator is the separator that the user specified, or "".
	Separator string

	single    map[string]bool // values that contain another separator, but were seen as one element of a list with |
	hasRLists bool            // the column has a list as R prints it: c(...)
}

// rRange is how R prints a run of whole numbers.
var rRange = regexp.MustCompile(`^\d+:\d+$`)

// Learn records what a cell reveals about its column. After "a, b|c", for example, the cell "a, b" is known to be one
// value.
func (l *Lists) Learn(text string) {
	l.hasRLists = l.hasRLists || strings.HasPrefix(text, "c(")
	if !strings.Contains(text, "|") {
		return
	}
	for part := range strings.SplitSeq(text, "|") {
		if OtherSeparator(part) == "" {
			continue
		}
		if l.single == nil {
			l.single = map[string]bool{}
		}
		l.single[strings.TrimSpace(part)] = true
	}
}

// Parse reads a list that a program printed, or values with a separator between them.
func (l *Lists) Parse(text string) ([]Element, error) {
	if l.Separator == NoSeparator {
		return []Element{{Text: text}}, nil
	}
	elements, printed, err := PrintedList(text)
	switch {
	case err != nil:
		return nil, err
	case printed && len(elements) == 1 && !elements[0].Quoted:
		return l.parseBracketed(text, elements[0].Text)
	case printed:
		return elements, nil
	case l.Separator != "" || strings.Contains(text, "|") || l.single[text]:
		return split(text, cmp.Or(l.Separator, "|"))
	case OtherSeparator(text) != "":
		return nil, &SeparatorError{text, OtherSeparator(text)}
	case l.hasRLists && rRange.MatchString(text):
		return nil, fmt.Errorf(`%q could be R's range of numbers: export the column with paste(x, collapse = "|")`, text)
	}
	return []Element{{Text: text}}, nil
}

// parseBracketed reads a printed list whose only element has no quotes. That element could be several values, as in
// [a|b].
func (l *Lists) parseBracketed(text, element string) ([]Element, error) {
	if l.Separator != "" {
		return split(element, l.Separator)
	}
	if at := strings.IndexAny(element, "|;"); at >= 0 {
		return nil, &SeparatorError{text, element[at : at+1]}
	}
	return []Element{{Text: element}}, nil
}

// ParseVector reads a list of numbers. It infers the separator, so only a cell that is also a single number, such as
// 1,5, is ambiguous. printed is true if a program printed the list, so that its decimal mark is a point.
func (l *Lists) ParseVector(text string) (elements []Element, printed bool, err error) {
	elements, printed, err = PrintedList(text)
	if printed {
		return elements, true, err
	}
	separator := l.Separator
	if separator == "" && strings.Contains(text, "|") {
		separator = "|"
	}
	if separator == "" {
		separator = cmp.Or(OtherSeparator(text), " ")
		_, byPoint := parseWithMark(text, '.')
		_, byComma := parseWithMark(text, ',')
		if (byPoint || byComma) && strings.Contains(text, separator) {
			return nil, false, &SeparatorError{text, separator}
		}
	}
	if separator == " " {
		text = strings.Join(strings.Fields(text), " ")
	}
	elements, err = split(text, separator)
	return elements, false, err
}

func split(text, separator string) ([]Element, error) {
	if strings.Count(text, separator) >= limit.ListEntries {
		return nil, fmt.Errorf("%.60q %w", text, errTooLong)
	}
	var elements []Element
	for part := range strings.SplitSeq(text, separator) {
		elements = append(elements, Element{Text: strings.TrimSpace(part)})
	}
	return elements, nil
}
