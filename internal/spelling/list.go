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

// SeparatorError is the error of a cell that could be one value or several.
type SeparatorError struct {
	Text string
	// Separator is the one that would make it several.
	Separator string
}

func (e *SeparatorError) Error() string {
	return fmt.Sprintf("%.60q could be one value, or several separated by %q", e.Text, e.Separator)
}

// otherSeparators are those that people put between values, but that a value may also have in it.
var otherSeparators = []string{";", ",", "；", "，", "、", "\n", "\t", " / "}

// OtherSeparator returns what, other than |, could make text several values, or else "".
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
	// Separator is what the user said, if anything.
	Separator string

	single    map[string]bool // values with another separator in them, which were seen beside a |
	hasRLists bool
}

// rRange is how R prints a run of whole numbers.
var rRange = regexp.MustCompile(`^\d+:\d+$`)

// Learn takes what text shows about its column: after "a, b|c", the cell "a, b" is one value.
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

// parseBracketed reads a list whose one element has no quotes. It could be several, as in [a|b].
func (l *Lists) parseBracketed(text, element string) ([]Element, error) {
	if l.Separator != "" {
		return split(element, l.Separator)
	}
	if at := strings.IndexAny(element, "|;"); at >= 0 {
		return nil, &SeparatorError{text, element[at : at+1]}
	}
	return []Element{{Text: element}}, nil
}

// ParseVector is Parse for numbers. No number has a separator in it, so only a cell such as 1,5 is in doubt.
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
		_, byPoint := read(text, '.')
		_, byComma := read(text, ',')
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
