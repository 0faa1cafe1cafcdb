package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/train/watchlog"
)

// logFlags say how a watch log is written.
type logFlags struct {
	fileFlags
	importer.LogOptions
	until timeFlag
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.User, "user", "", "the `COLUMN` of user ids, if not user")
	flags.StringVar(&f.Item, "item", "", "the `COLUMN` of item ids, if not item")
	flags.StringVar(&f.Time, "time", "", "the `COLUMN` of watch times, if not time")
	flags.BoolVar(&f.NoTime, "no-time", false, "read the log as having no times, whatever its columns are")
	flags.BoolVar(&f.SkipBlank, "skip-blank", false, "skip rows that have no user, item or time")
	flags.Var(&f.until, "until", "skip watches after this `TIME`")
	f.fileFlags.register(flags)
}

func (f *logFlags) finish() error {
	if f.NoTime && (f.Time != "" || !f.until.IsZero()) {
		return usagef("--no-time cannot go with --time or --until")
	}
	return f.fileFlags.finish()
}

func (a *app) readLog(path string, f logFlags, repeats watchlog.Repeats, bar *progress) (*watchlog.Log, error) {
	in, err := a.input(path)
	if err != nil {
		return nil, err
	}
	f.Reading = bar.reading
	f.Until = f.until.Time
	f.Now = time.Now()
	watches := watchlog.Collector{Now: f.Now}
	summary, err := importer.ReadLog(in, f.LogOptions, f.Options, watches.Add)
	bar.clear()
	if err != nil {
		return nil, err
	}
	for _, note := range summary.Notes {
		a.notef("note: %s", note)
	}
	log := watches.Finish(repeats)
	a.noteSize(log, summary.Rows)
	a.noteCrawlers(log)
	return log, nil
}

// noteSize prints how much of the watch log was read, and the time at which it ends.
func (a *app) noteSize(log *watchlog.Log, rows int) {
	size := fmt.Sprintf("read %s: %s of %s by %s", plural(rows, "row"),
		plural(log.Len(), "distinct watch"), plural(len(log.Items), "item"), plural(len(log.Users), "user"))
	if !log.Timed() {
		a.notef("%s, with no times", size)
		return
	}
	end := time.UnixMilli(log.End).UTC()
	a.notef("%s, up to %s", size, end.Format(time.DateTime))
	if log.Strays > 0 {
		a.notef("note: treated %s dated long after the rest of the log as watched at the log's end", plural(log.Strays, "watch"))
	}
	if end.Year() == 1970 {
		a.notef("note: the times do not look like dates, so they were read as seconds from an arbitrary start; use --time to choose another column")
	}
}

func (a *app) noteCrawlers(log *watchlog.Log) {
	const maxNamed = 10
	if len(log.Crawlers) == 0 {
		return
	}
	var names []string
	for _, user := range log.Crawlers[:min(len(log.Crawlers), maxNamed)] {
		counted, _ := log.Counted(user)
		names = append(names, fmt.Sprintf("%.100q (%d of %d)", log.Users[user], len(counted), len(log.Watched(user))))
	}
	if unnamed := len(log.Crawlers) - len(names); unnamed > 0 {
		names = append(names, fmt.Sprintf("and %d more", unnamed))
	}
	a.notef("note: these users have so many watches that they look like crawlers, so only some of their watches count for other users' lists: %s",
		strings.Join(names, ", "))
}

// saveLog writes the watch log to a new CSV file. It never replaces a file, which could be the log's own input.
func saveLog(log *watchlog.Log, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(log.WriteCSV(file), file.Close())
}
