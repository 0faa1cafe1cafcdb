package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/internal/importer"
	"github.com/recod/recod/internal/watchlog"
)

// logFlags say how a watch log is written.
type logFlags struct {
	fileFlags
	importer.LogColumns
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.User, "user", "", "the `COLUMN` of who watched, if not user")
	flags.StringVar(&f.Item, "item", "", "the `COLUMN` of what they watched, if not item")
	flags.StringVar(&f.Time, "time", "", "the `COLUMN` of when, if not time")
	f.fileFlags.register(flags)
}

func (a *app) readLog(path string, f logFlags, repeats watchlog.Repeats, bar *progress) (*watchlog.Log, error) {
	in, err := a.input(path)
	if err != nil {
		return nil, err
	}
	var watches watchlog.Collector
	f.Reading = bar.reading
	summary, err := importer.ReadLog(in, f.LogColumns, f.Options, watches.Add)
	if bar.clear(); err != nil {
		return nil, err
	}
	for _, note := range summary.Notes {
		a.notef("note: %s", note)
	}
	log := watches.Finish(repeats)
	end := time.UnixMilli(log.End).UTC()
	a.notef("read %s: %s of %s by %s, up to %s", plural(summary.Rows, "row"),
		plural(log.Len(), "distinct watch"), plural(len(log.Items), "item"), plural(len(log.Users), "user"), end.Format(time.DateTime))
	if time.Until(end) > 24*time.Hour {
		a.notef("note: that is in the future, and windows and half-lives count back from it")
	}
	return log, nil
}
