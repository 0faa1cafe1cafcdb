package importer

import (
	"fmt"

	"github.com/recod/recod/internal/value"
)

// LogColumns name the columns of a watch log. An empty one has its usual name.
type LogColumns struct{ User, Item, Time string }

// ReadLog hands each row of a watch log to add, with its time in Unix milliseconds. The ids share
// their memory with the rest of the row. An error starts with its file and line.
func ReadLog(in Input, names LogColumns, o Options, add func(user, item string, at int64) error) (Summary, error) {
	l := &layout{encoding: o.Encoding}
	user := l.add(o, names.User, "user", "--user COLUMN", value.TextType, true)
	item := l.add(o, names.Item, "item", "--item COLUMN", value.TextType, true)
	when := l.add(o, names.Time, "time", "--time COLUMN", value.TimeType, true)
	addRow := func(r row) error {
		userID, userErr := id(user, r.cells[user.index])
		itemID, itemErr := id(item, r.cells[item.index])
		at, timeErr := watchTime(when, r.cells[when.index])
		for _, err := range [...]error{userErr, itemErr, timeErr} {
			if err != nil {
				return err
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
	if count == 0 {
		return Summary{}, fmt.Errorf("%s: the log has no watches", in.Name)
	}
	return Summary{Rows: count, Notes: l.notes(pass.place)}, nil
}

func watchTime(c *column, x cell) (int64, error) {
	// No watch is dated by its year alone, and in a log that counts 1, 2, 3, 1999 must keep its place.
	if len(x.text) == len("1999") {
		if seconds, ok := value.ParseNumber(x.text); ok {
			return int64(seconds * 1000), nil
		}
	}
	at, err := needed(c, x)
	return int64(at.Num), err
}
