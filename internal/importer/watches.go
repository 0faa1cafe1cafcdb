package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/internal/value"
)

// LogOptions say what to take from a watch log.
type LogOptions struct {
	User, Item, Time string // columns, where they do not have those names
	SkipBlank        bool
	Until            time.Time // zero for no end
}

// nullIDs are how databases export an id that is missing. As a user, it would join all who are not logged in.
var nullIDs = []string{"NULL", "null", `\N`}

// doubtfulIDs are how pandas, R and spreadsheets do. They could be real, so they are only noted.
var doubtfulIDs = []string{"NaN", "nan", "NA", "<NA>", "None", "N/A", "n/a", "#N/A"}

// ReadLog hands each row of a watch log to add, with its time in Unix milliseconds. The ids share
// their memory with the rest of the row. An error starts with its file and line.
func ReadLog(in Input, log LogOptions, o Options, add func(user, item string, at int64) error) (Summary, error) {
	l := &layout{encoding: o.Encoding}
	user := l.add(o, log.User, "user", "--user COLUMN", value.TextType, true)
	item := l.add(o, log.Item, "item", "--item COLUMN", value.TextType, true)
	when := l.add(o, log.Time, "time", "--time COLUMN", value.TimeType, true)
	blank, late, doubtful := 0, 0, ""
	addRow := func(r row) error {
		if i := slices.IndexFunc(r.cells, func(x cell) bool { return x.blank() || slices.Contains(nullIDs, x.text) }); i >= 0 {
			if blank++; log.SkipBlank {
				return nil
			}
			return fmt.Errorf("%s: the row has none; --skip-blank passes over such rows", l.columns[i].name)
		}
		userID, userErr := id(user, r.cells[user.index])
		itemID, itemErr := id(item, r.cells[item.index])
		at, timeErr := watchTime(when, r.cells[when.index])
		if err := cmp.Or(userErr, itemErr, timeErr); err != nil {
			return err
		} else if !log.Until.IsZero() && at > log.Until.UnixMilli() {
			late++
			return nil
		}
		for _, id := range [...]string{userID, itemID} {
			if doubtful == "" && slices.Contains(doubtfulIDs, id) {
				doubtful = strings.Clone(id)
			}
		}
		return add(userID, itemID, at)
	}

	pass, count := &reading{Input: in, layout: l, options: o}, 0
	for r, err := range pass.rows() {
		if err == nil {
			if count, err = count+1, addRow(r); err != nil {
				err = &lineError{r.line, err}
			}
		}
		if err != nil {
			return Summary{}, pass.explain(err)
		}
	}
	notes := l.notes(pass.place)
	if doubtful != "" {
		notes = append(notes, fmt.Sprintf("%q was taken as an id; if it means that there is none, leave such cells empty and give --skip-blank", doubtful))
	}
	if blank > 0 {
		notes = append(notes, fmt.Sprintf("passed over %s with no user, item or time", english.Plural(blank, "row", "")))
	}
	if late > 0 {
		notes = append(notes, fmt.Sprintf("passed over %s after --until", english.Plural(late, "row", "")))
	}
	if count == blank+late {
		return Summary{}, fmt.Errorf("%s: the log has no watches to use, in %d rows", in.Name, count)
	}
	return Summary{Rows: count, Notes: notes}, nil
}

func watchTime(c *column, x cell) (int64, error) {
	// No watch is dated by its year alone, and among small numbers 1999 must keep its place.
	if len(x.text) == len("1999") {
		if seconds, err := strconv.ParseInt(x.text, 10, 64); err == nil {
			return seconds * 1000, nil
		}
	}
	at, err := needed(c, x)
	return int64(at.Num), err
}
