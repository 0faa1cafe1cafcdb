package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/value"
)

// LogOptions say what to take from a watch log.
type LogOptions struct {
	User, Item, Time string // columns, where they do not have those names
	NoTime           bool   // the log has no times, whatever its columns are
	SkipBlank        bool
	Until            time.Time // zero for no end
	Now              time.Time // what shows a row to be from the future; zero to take any time
}

// missingIDs are how databases, data frames, spreadsheets and scripts export an id that is missing.
// As a user, one would join all who are not logged in.
var missingIDs = slices.Concat(nullIDs, []string{"NaN", "nan", "NA", "<NA>", "None", "N/A", "n/a", "#N/A", "undefined"})

// nullIDs are never real, even under TextIDs.
var nullIDs = []string{"NULL", "null", `\N`}

// mostAhead is how far past the clock a real watch can seem to be. A local time with no offset is read
// as UTC, which puts it up to 14 hours ahead. The other hour is for clocks that are off.
const mostAhead = 15 * time.Hour

// logReader turns the rows of a log into watches.
type logReader struct {
	LogOptions
	layout           *layout
	user, item, when *column
	add              func(user, item string, at int64) error

	timed               bool     // as the first row shows
	timeless            []string // the unused columns, once they are known to hold no times
	rows                int
	blank, late, future int // rows that were left out
	ahead               int // rows that are kept, though they are past the clock
	firstFuture         string
}

// ReadLog hands each row of a watch log to add, with its time in Unix milliseconds, or 0 if the log has
// no times. The ids share their memory with the rest of the row. An error starts with its file and line.
func ReadLog(in Input, log LogOptions, o Options, add func(user, item string, at int64) error) (Summary, error) {
	l := &layout{encoding: o.Encoding}
	reader := &logReader{LogOptions: log, layout: l, add: add}
	reader.user = l.add(o, log.User, "user", "--user COLUMN", value.TextType, true)
	reader.item = l.add(o, log.Item, "item", "--item COLUMN", value.TextType, true)
	if !log.NoTime {
		reader.when = l.add(o, log.Time, "time", "--time COLUMN", value.TimeType, false)
	}

	pass := &reading{Input: in, layout: l, options: o}
	for r, err := range pass.rows() {
		if err != nil {
			return Summary{}, pass.explain(err)
		}
		if err := reader.read(r); err != nil {
			return Summary{}, pass.explain(&lineError{r.line, err})
		}
	}
	if err := reader.finish(); err != nil {
		return Summary{}, pass.explain(err)
	}
	return Summary{Rows: reader.rows, Notes: append(l.notes(pass.place), reader.notes()...)}, nil
}

func (l *logReader) read(r row) error {
	if err := l.checkTimed(r); err != nil {
		return err
	}
	l.rows++
	if err := l.checkFilled(r); err != nil {
		l.blank++
		if l.SkipBlank {
			return nil
		}
		return err
	}
	user, userErr := id(l.user, r.cells[l.user.index])
	item, itemErr := id(l.item, r.cells[l.item.index])
	at, timeErr := l.timeOf(r)
	if err := cmp.Or(userErr, itemErr, timeErr); err != nil {
		return err
	}
	isPast := func(bound time.Time, margin time.Duration) bool {
		return !bound.IsZero() && at > bound.UnixMilli()+margin.Milliseconds()
	}
	switch {
	case isPast(l.Until, 0):
		l.late++
		return nil
	case isPast(l.Now, mostAhead):
		if l.future == 0 {
			l.firstFuture = time.UnixMilli(at).UTC().Format(time.DateTime)
		}
		l.future++
		return nil
	case isPast(l.Now, 5*time.Minute):
		l.ahead++
	}
	return l.add(user, item, at)
}

// checkTimed has the first row settle whether the log has times. It returns an error if going on
// without them could lose some.
func (l *logReader) checkTimed(r row) error {
	// Rows are read ahead, so the column's position may be that of a later file.
	hasTime := l.when != nil && (l.when.present() || !r.cells[l.when.index].blank())
	if l.rows == 0 {
		l.timed = hasTime
	}
	switch {
	case l.timed:
		return nil
	case hasTime:
		return errors.New("this file has a column of times, but those before it do not; --no-time does without any")
	case !l.Until.IsZero():
		return errors.New("--until needs a column of times: name it with --time COLUMN")
	case l.NoTime || slices.Equal(l.layout.unused, l.timeless):
		return nil
	}
	if others := slices.DeleteFunc(slices.Clone(l.layout.unused), isTimeless); len(others) > 0 {
		return fmt.Errorf(`there is no column "time", and one of %.200q may have the times: `+
			"name the right one with --time COLUMN, or give --no-time if there is none", others)
	}
	l.timeless = l.layout.unused
	return nil
}

// timelessWords end the names of columns that surely hold no times. Times go by too many names to list those.
var timelessWords = []string{
	"rating", "score", "stars", "weight", "count", "plays", "views", "clicks", "liked", "label",
	"id", "name", "title", "genre", "genres", "category", "type", "action", "device", "country", "region",
}

func isTimeless(column string) bool {
	name := normal(column)
	if strings.Contains(name, "time") || strings.Contains(name, "date") { // as in a warehouse's date_id
		return false
	}
	return slices.Contains(timelessWords, name[strings.LastIndex(name, "_")+1:])
}

// checkFilled returns an error if a row lacks its user, item or time.
func (l *logReader) checkFilled(r row) error {
	for i, c := range l.layout.columns {
		x := r.cells[i]
		isTime := c == l.when
		spellsNone := slices.Contains(missingIDs, x.text)
		switch {
		case isTime && !l.timed:
		case x.blank(), slices.Contains(nullIDs, x.text), isTime && (spellsNone || x.text == "NaT"):
			return fmt.Errorf("%s: the row has none; --skip-blank passes over such rows", c.name)
		case spellsNone && c.ids != TextIDs:
			return fmt.Errorf("%s: the row has none; --skip-blank passes over such rows, and --ids text takes %q as an id", c.name, x.text)
		}
	}
	return nil
}

func (l *logReader) finish() error {
	switch {
	case l.rows > l.blank+l.late+l.future:
		return nil
	case l.future > 0:
		return fmt.Errorf("every watch is in the future: the first is at %s, and the clock says %s UTC. Check the column %q, and the clock",
			l.firstFuture, l.Now.UTC().Format(time.DateTime), l.when.name)
	}
	return fmt.Errorf("the log has no watches to use, in %d rows", l.rows)
}

func (l *logReader) notes() (notes []string) {
	rows := func(n int) string { return english.Plural(n, "row", "") }
	if l.blank > 0 {
		notes = append(notes, fmt.Sprintf("passed over %s with no user, item or time", rows(l.blank)))
	}
	if l.late > 0 {
		notes = append(notes, fmt.Sprintf("passed over %s after --until", rows(l.late)))
	}
	if l.future > 0 {
		notes = append(notes, fmt.Sprintf("passed over %s from the future, the first at %s", rows(l.future), l.firstFuture))
	}
	if l.ahead > 0 {
		notes = append(notes, fmt.Sprintf("took %s a few hours ahead of the clock as watched just now; times with no offset are read as UTC", rows(l.ahead)))
	}
	return notes
}

func (l *logReader) timeOf(r row) (int64, error) {
	if !l.timed {
		return 0, nil
	}
	x := r.cells[l.when.index]
	// No watch is dated by its year alone, and among small numbers 1999 must keep its place.
	if len(x.text) == len("1999") {
		if seconds, err := strconv.ParseInt(x.text, 10, 64); err == nil {
			return seconds * 1000, nil
		}
	}
	at, err := needed(l.when, x)
	return int64(at.Num), err
}
