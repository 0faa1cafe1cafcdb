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

// LogOptions says what to take from a watch log.
type LogOptions struct {
	User, Item, Time string    // column names; empty for "user", "item" and "time"
	NoTime           bool      // the log has no times, whatever its columns are
	SkipBlank        bool      // skip a row that lacks its user, item or time, instead of failing
	Until            time.Time // skip rows after this time; zero for no end
	Now              time.Time // skip rows that are far ahead of this time; zero to accept any time
}

// missingIDs are the ways in which databases, data frames, spreadsheets and scripts export a missing id. Taken as a
// user's id, such a text would merge all anonymous visitors into one user.
var missingIDs = slices.Concat(nullIDs, []string{"NaN", "nan", "NA", "<NA>", "None", "N/A", "n/a", "#N/A", "undefined"})

// nullIDs are never real ids, even under TextIDs.
var nullIDs = []string{"NULL", "null", `\N`}

// maxClockLead is how far in the future a real watch can seem to be. A local time with no offset is read as UTC, which
// puts it up to 14 hours ahead. The other hour is for clocks that are wrong.
const maxClockLead = 15 * time.Hour

// logReader turns the rows of a log into watches.
type logReader struct {
	LogOptions
	layout           *layout
	user, item, when *column
	add              func(user, item string, at int64) error

	timed               bool     // the log has times, as its first row shows
	timeless            []string // the unused columns, once they are known to hold no times
	rows                int
	blank, late, future int    // rows that were left out
	ahead               int    // rows that were kept, although they are a little in the future
	firstFuture         string // the time of the first row from the future, for messages
}

// ReadLog calls add for each row of a watch log. The time is in Unix milliseconds, or is 0 if the log has no times. The
// ids share memory with the rest of the row, so add should clone any id that it keeps. An error starts with its file
// and line.
func ReadLog(in Input, log LogOptions, o Options, add func(user, item string, at int64) error) (Summary, error) {
	l := &layout{encoding: o.Encoding}
	reader := &logReader{LogOptions: log, layout: l, add: add}
	reader.user = l.add(o, log.User, "user", "--user COLUMN", value.TextType, true)
	reader.item = l.add(o, log.Item, "item", "--item COLUMN", value.TextType, true)
	if !log.NoTime {
		reader.when = l.add(o, log.Time, "time", "--time COLUMN", value.TimeType, false)
	}

	pass := &readPass{Input: in, layout: l, options: o}
	for r, err := range pass.rows() {
		if err != nil {
			return Summary{}, pass.locate(err)
		}
		if err := reader.read(r); err != nil {
			return Summary{}, pass.locate(&lineError{r.line, err})
		}
	}
	if err := reader.finish(); err != nil {
		return Summary{}, pass.locate(err)
	}
	return Summary{Rows: reader.rows, Notes: append(l.notes(pass.location), reader.notes()...)}, nil
}

func (l *logReader) read(r row) error {
	if err := l.checkTimed(r); err != nil {
		return err
	}
	l.rows++
	if err := l.checkComplete(r); err != nil {
		l.blank++
		if l.SkipBlank {
			return nil
		}
		return err
	}
	user, userErr := parseID(l.user, r.cells[l.user.index])
	item, itemErr := parseID(l.item, r.cells[l.item.index])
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
	case isPast(l.Now, maxClockLead):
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

// checkTimed decides from the first row whether the log has times. For a log without times, it returns an error if the
// input seems to have times that would be ignored.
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
		return errors.New("this file has a column of times, but those before it do not; give --no-time to ignore times")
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

// timelessWords are the last words of the names of columns that certainly hold no times. Columns of times have too many
// possible names to list.
var timelessWords = []string{
	"rating", "score", "stars", "weight", "count", "plays", "views", "clicks", "liked", "label",
	"id", "name", "title", "genre", "genres", "category", "type", "action", "device", "country", "region",
}

func isTimeless(column string) bool {
	name := normalizeName(column)
	if strings.Contains(name, "time") || strings.Contains(name, "date") { // as in a warehouse's date_id
		return false
	}
	return slices.Contains(timelessWords, name[strings.LastIndex(name, "_")+1:])
}

// checkComplete returns an error if a row lacks its user, item or time.
func (l *logReader) checkComplete(r row) error {
	for i, c := range l.layout.columns {
		x := r.cells[i]
		isTime := c == l.when
		looksMissing := slices.Contains(missingIDs, x.text)
		switch {
		case isTime && !l.timed:
		case x.blank(), slices.Contains(nullIDs, x.text), isTime && (looksMissing || x.text == "NaT"):
			return fmt.Errorf("%s: the value is missing; --skip-blank skips such rows", c.name)
		case looksMissing && c.ids != TextIDs:
			return fmt.Errorf("%s: the value is missing; --skip-blank skips such rows, and --ids text takes %q as an id", c.name, x.text)
		}
	}
	return nil
}

// finish returns an error if no row of the log was usable.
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
		notes = append(notes, fmt.Sprintf("skipped %s with no user, item or time", rows(l.blank)))
	}
	if l.late > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s after --until", rows(l.late)))
	}
	if l.future > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s from the future, the first at %s", rows(l.future), l.firstFuture))
	}
	if l.ahead > 0 {
		notes = append(notes, fmt.Sprintf("used the current time for %s dated a few hours in the future; times with no offset are read as UTC", rows(l.ahead)))
	}
	return notes
}

func (l *logReader) timeOf(r row) (int64, error) {
	if !l.timed {
		return 0, nil
	}
	x := r.cells[l.when.index]
	// Four digits are Unix seconds here, and not a year. No watch is dated by its year alone, and in a log whose times
	// are small numbers, 1999 must sort between 999 and 10000.
	if len(x.text) == len("1999") {
		if seconds, err := strconv.ParseInt(x.text, 10, 64); err == nil {
			return seconds * 1000, nil
		}
	}
	at, err := parseRequired(l.when, x)
	return int64(at.Num), err
}
