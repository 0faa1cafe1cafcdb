package watchlog

import (
	"encoding/csv"
	"io"
	"time"
)

// WriteCSV writes the log with the columns user, item and time.
func (l *Log) WriteCSV(to io.Writer) error {
	w := csv.NewWriter(to)
	_ = w.Write([]string{"user", "item", "time"}) // Error has the first
	for user, id := range l.Users {
		for i, item := range l.items[user] {
			_ = w.Write([]string{id, l.Items[item], time.UnixMilli(l.times[user][i]).UTC().Format(time.RFC3339Nano)})
		}
	}
	w.Flush()
	return w.Error()
}
