// Package spelling parses numbers, times and lists in the many formats that people and programs write them in. If a
// text can be read in two ways, the other cells of its column decide. If they do not, the text is an error.
package spelling

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/recod/recod/value"
)

// DateOrder says how to read 01/02/2024.
type DateOrder uint8

// The values of DateOrder.
const (
	UnknownOrder DateOrder = iota
	DayFirst
	MonthFirst
	YearFirst // needed only when the year has two digits
)

// ErrDateOrder is the error for a date whose day, month and year could be in more than one order.
var ErrDateOrder = errors.New("could have its day, month and year in more than one order")

// Times reads the times of one column. A time with no zone is in UTC.
type Times struct {
	// Order is the order that the user specified, if any.
	Order DateOrder
	// Unit is the unit that the user specified for numbers, if any.
	Unit TimeUnit
	// Calendar marks a column of dates, such as a catalogue's release dates. A small number is then a year or an error.
	// Without Calendar, a small number is Unix seconds, which suits a log that only numbers its rows.
	Calendar bool

	shownUnit TimeUnit  // the unit that the column's numbers have revealed so far
	shown     DateOrder // the order that the column's dates have revealed so far
	yearLast  bool      // the column has a date that cannot start with its year
	guessed   bool      // a date was read day first only because it is written with points

	lastLayout int // columns are regular, so the layout that worked last is tried first
}

var (
	numeric = regexp.MustCompile(`^(\d{1,2})([-/.]) ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b(.*)$`)
	ordinal = regexp.MustCompile(`(\d)(ST|ND|RD|TH)\b`)
	tidy    = strings.NewReplacer(",", " ", "\u00a0", " ", "\u202f", " ", "年", "-", "月", "-", "日", " ", "SEPT ", "SEP ")
)

// layouts are the formats to try, for text that is in upper case and has single spaces and no commas.
var layouts = func() []string {
	dates := []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"2-Jan-2006", "2-Jan-06", "Mon 2 Jan 2006", "Monday January 2 2006", "Monday 2 January 2006", "Mon Jan 2 2006",
	}
	all := []string{"20060102T150405Z0700", "20060102T150405", time.ANSIC, "Mon Jan 2 15:04:05 UTC 2006", "2006-01"}
	for _, date := range dates {
		all = append(all, date)
		for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3:04PM"} {
			// Other zone names are left out: they are ambiguous, and Go would read them as UTC.
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 UTC"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return all
}()

// Learn records what text reveals about the order of its column's dates, or the unit of its numbers.
func (t *Times) Learn(text string) {
	if x, ok := value.ParseNumber(text); ok {
		t.learnUnit(text, x)
		return
	}
	parts := numeric.FindStringSubmatch(text)
	if parts == nil {
		return
	}
	first := atoi(parts[1])
	second := atoi(parts[3])
	if t.shown == UnknownOrder && first > 12 {
		t.shown = DayFirst
	} else if t.shown == UnknownOrder && second > 12 {
		t.shown = MonthFirst
	}
	t.yearLast = t.yearLast || len(parts[4]) == 4 || len(parts[1]) == 1 || parts[2] == "." ||
		second > 12 || atoi(parts[4]) > 31 || 2000+first > time.Now().Year()+1
}

// LearnFrom adopts the date order that another column of the file has revealed, if t has revealed none.
func (t *Times) LearnFrom(other *Times) {
	t.shown = cmp.Or(t.shown, other.shown)
	t.yearLast = t.yearLast || other.yearLast
}

// Parse reads a date, a date with a time, or a Unix time in seconds or a finer unit.
func (t *Times) Parse(text string) (time.Time, error) {
	if x, ok := value.ParseNumber(text); ok {
		return t.fromNumber(text, x)
	}
	if parsed, err := time.Parse(time.RFC3339, text); err == nil {
		return parsed, nil
	}
	plain := strings.Join(strings.Fields(tidy.Replace(strings.ToUpper(text))), " ")
	plain, err := t.yearFirst(ordinal.ReplaceAllString(plain, "$1"))
	if err != nil {
		return time.Time{}, fmt.Errorf("%q %w", text, err)
	}
	for i := range layouts {
		layout := (t.lastLayout + i) % len(layouts)
		if parsed, err := time.Parse(layouts[layout], plain); err == nil {
			t.lastLayout = layout
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time; write it as 2024-01-31, 2024-01-31T18:30:00Z or a Unix time", text)
}

// yearFirst rewrites 31/01/2024 as 2024-1-31, and returns other formats unchanged.
func (t *Times) yearFirst(text string) (string, error) {
	parts := numeric.FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	t.Learn(text)
	day := atoi(parts[1])
	month := atoi(parts[3])
	year := atoi(parts[4])
	switch order := cmp.Or(t.Order, t.shown); {
	case t.Order == UnknownOrder && !t.yearLast, order == MonthFirst && t.guessed:
		return "", ErrDateOrder
	case order == YearFirst:
		day, year = year, day
	case order == MonthFirst:
		day, month = month, day
	case order == UnknownOrder && day != month:
		t.guessed = true
		if parts[2] != "." { // with points, the day is first nearly everywhere
			return "", ErrDateOrder
		}
	}
	if month > 12 && day <= 12 {
		return "", errors.New("has the day and month the other way round from the rest of its column")
	}
	if len(parts[4]) == 2 {
		const maxYearsAhead = 10
		year += 2000
		if year > time.Now().Year()+maxYearsAhead {
			year -= 100
		}
	}
	return fmt.Sprintf("%04d-%d-%d%s", year, month, day, parts[5]), nil
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
