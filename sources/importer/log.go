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

// LogOptions says what to take from a log.
type LogOptions struct {
	User, Item, Time string    // column names; empty for "user", "item" and "time"
	Event            string    // the column of event names; empty for "event", or "none" to read no such column
	NoTime           bool      // the log has no times, whatever its columns are
	SkipBlank        bool      // skip a row that lacks its user, item or time, instead of failing
	Until            time.Time // skip rows after this time; zero for no end
	Now              time.Time // skip rows that are far ahead of this time; zero to accept any time

	// Extra lists the other columns to read.
	Extra []LogColumn
	// Keep, if set, chooses rows by the values of their Extra columns. It sees each row before the row is checked.
	Keep func(extra []value.Value) (bool, error)
}

// LogRow is one row of a log. Its slices and texts are valid only until the next row is read.
type LogRow struct {
	User  string
	Items []string      // one id, unless the row has `items` in place of `item`
	Time  int64         // Unix milliseconds, or 0 if the log has no times
	Event string        // empty if the file has no column of event names
	Extra []value.Value // parallel to LogOptions.Extra
}

// missingIDs are the ways in which databases, data frames, spreadsheets and scripts export a missing id. Taken as a
// user's id, such a text would merge all anonymous visitors into one user.
var missingIDs = slices.Concat(nullIDs, []string{"NaN", "nan", "NA", "<NA>", "None", "N/A", "n/a", "#N/A", "undefined"})

// nullIDs are never real ids, even under TextIDs.
var nullIDs = []string{"NULL", "null", `\N`}

// maxClockLead is how far in the future a real watch can seem to be. A local time with no offset is read as UTC, which
// puts it up to 14 hours ahead. The other hour is for clocks that are wrong.
const maxClockLead = 15 * time.Hour

// logReader checks and parses the rows of a log.
type logReader struct {
	LogOptions
	layout                         *layout
	user, item, items, when, event *column
	extra                          []*column
	add                            func(*LogRow) error
	current                        LogRow

	timed               bool     // the log has times, as its first row shows
	timeless            []string // the unused columns, once they are known to hold no times
	rows                int
	blank, late, future int    // rows that were left out
	unwanted            int    // rows that Keep left out
	ahead               int    // rows that were kept, although they are a little in the future
	firstFuture         string // the time of the first row from the future, for messages
}

// ReadLog calls add for each row of a log. An error starts with its file and line.
func ReadLog(in Input, log LogOptions, o Options, add func(*LogRow) error) (Summary, error) {
	l := &layout{encoding: o.Encoding}
	reader := &logReader{LogOptions: log, layout: l, add: add}
	reader.addColumns(o)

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
	if err := l.parseExtra(r); err != nil {
		return err
	}
	if l.Keep != nil {
		wanted, err := l.Keep(l.current.Extra)
		if err != nil || !wanted {
			l.unwanted++
			return err
		}
	}
	if err := l.checkComplete(r); err != nil {
		l.blank++
		if l.SkipBlank {
			return nil
		}
		return err
	}
	user, userErr := parseID(l.user, r.cells[l.user.index])
	itemsErr := l.parseItems(r)
	at, timeErr := l.timeOf(r)
	event, eventErr := l.eventOf(r)
	if err := cmp.Or(userErr, itemsErr, timeErr, eventErr); err != nil {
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
	l.current.User = user
	l.current.Time = at
	l.current.Event = event
	return l.add(&l.current)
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
	"id", "name", "title", "genre", "genres", "category", "type", "action", "event", "device", "country", "region",
}

func isTimeless(column string) bool {
	name := normalizeName(column)
	if strings.Contains(name, "time") || strings.Contains(name, "date") { // as in a warehouse's date_id
		return false
	}
	return slices.Contains(timelessWords, name[strings.LastIndex(name, "_")+1:])
}

// checkComplete returns an error if a row lacks its user, item, time or event.
func (l *logReader) checkComplete(r row) error {
	if l.lacksEvent(r) {
		return fmt.Errorf("%s: the value is missing; --skip-blank skips such rows, and --event none takes every row as a watch", l.event.name)
	}
	for _, c := range [...]*column{l.user, l.item, l.when} {
		if c == nil || c == l.item && l.hasItems(r) {
			continue
		}
		x := r.cells[c.index]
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
	case l.rows > l.blank+l.late+l.future+l.unwanted:
		return nil
	case l.rows > 0 && l.rows == l.unwanted:
		return errors.New("--where keeps no row of the log")
	case l.future > 0:
		return fmt.Errorf("every watch is in the future: the first is at %s, and the clock says %s UTC. Check the column %q, and the clock",
			l.firstFuture, l.Now.UTC().Format(time.DateTime), l.when.name)
	}
	return fmt.Errorf("the log has no watches to use, in %d rows", l.rows)
}

func (l *logReader) notes() (notes []string) {
	rows := func(n int) string { return english.Plural(n, "row", "") }
	if l.blank > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s with no user, item, time or event", rows(l.blank)))
	}
	notes = append(notes, SkipNotes(l.unwanted, l.late)...)
	if l.future > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s from the future, the first at %s", rows(l.future), l.firstFuture))
	}
	if l.ahead > 0 {
		notes = append(notes, fmt.Sprintf("used the current time for %s dated a few hours in the future; times with no offset are read as UTC", rows(l.ahead)))
	}
	return notes
}

// SkipNotes returns the notes about the rows of a log that --where and --until left out.
func SkipNotes(unwanted, late int) (notes []string) {
	if unwanted > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s by --where", english.Plural(unwanted, "row", "")))
	}
	if late > 0 {
		notes = append(notes, fmt.Sprintf("skipped %s after --until", english.Plural(late, "row", "")))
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
