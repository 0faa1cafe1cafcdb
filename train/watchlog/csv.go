package watchlog

import (
	"encoding/csv"
	"io"
	"time"
)

// WriteCSV writes the log with the columns user and item, and time if it has times.
func (l *Log) WriteCSV(to io.Writer) error {
	columns := 2
	if l.timed {
		columns = 3
	}
	w := csv.NewWriter(to)
	_ = w.Write([]string{"user", "item", "time"}[:columns]) // w.Error reports any failed write
	for user, id := range l.Users {
		for i, item := range l.items[user] {
			at := time.UnixMilli(l.times[user][i]).UTC().Format(time.RFC3339Nano)
			_ = w.Write([]string{id, l.Items[item], at}[:columns])
		}
	}
	w.Flush()
	return w.Error()
}
