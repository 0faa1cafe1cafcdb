package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
	"github.com/recod/recod/train/watchlog"
)

// logFlags say how a log is written, and what to take from it.
type logFlags struct {
	fileFlags
	read          eventlog.Reading
	until         timeFlag
	listSeparator string
	journal       bool
	journalPaths  []string // the journals that the command line names, if any; see takeLog
	// served gets the features that the journals recorded for some models.
	served map[*plan.Model]*examples.Set
	// thinning chooses the journals' pages to read. If it is nil, all are read.
	thinning examples.Thinning
}

// gatherServed makes the reading of journals keep the features that were served by some models.
func (f *logFlags) gatherServed(all []*plan.Model) {
	if f.served == nil {
		f.served = map[*plan.Model]*examples.Set{}
	}
	for _, m := range all {
		if m.Scene != nil {
			f.served[m] = examples.NewSet(m.Features, m.Examples)
		}
	}
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.read.User, "user", "", "the `COLUMN` of user ids, if not user")
	flags.StringVar(&f.read.Item, "item", "", "the `COLUMN` of item ids, if not item")
	flags.StringVar(&f.read.Time, "time", "", "the `COLUMN` of watch times, if not time")
	flags.StringVar(&f.read.Event, "event", "", "the `COLUMN` of event names, if not event; with none, every row is a watch")
	flags.StringVar(&f.read.Where, "where", "", "keep only the rows for which this `EXPR` is true, as in 'row.rating >= 4'")
	flags.StringVar(&f.read.Weight, "weight", "", "weigh each row by this `EXPR`, as in 'row.seconds / 60'")
	flags.StringVar(&f.listSeparator, "list-separator", "", "the `TEXT` between the ids in a cell of items, or none")
	flags.BoolVar(&f.read.NoTime, "no-time", false, "read the log as having no times, whatever its columns are")
	flags.BoolVar(&f.read.SkipBlank, "skip-blank", false, "skip rows that have no user, item, time or event")
	flags.Var(&f.until, "until", "skip watches after this `TIME`")
	f.fileFlags.register(flags)
}

func (f *logFlags) finish() error {
	if f.read.NoTime && (f.read.Time != "" || !f.until.IsZero()) {
		return usagef("--no-time cannot go with --time or --until")
	}
	if f.listSeparator != "" {
		f.ListSeparators = map[string]string{"": unescapeSeparator(f.listSeparator)}
	}
	return f.fileFlags.finish()
}

// readEvents reads the log at a path. It keeps the params and the page ids only if f.read asks for them.
func (a *app) readEvents(path string, f logFlags, bar *progress) (*eventlog.Log, error) {
	in, err := a.input(path)
	if err != nil {
		return nil, err
	}
	f.Reading = bar.reading
	f.read.Until = f.until.Time
	f.read.Now = time.Now()
	log, summary, err := eventlog.ReadFile(in, f.read, f.Options)
	bar.clear()
	if err != nil {
		return nil, err
	}
	for _, note := range summary.Notes {
		a.notef("note: %s", note)
	}
	return log, nil
}

// noteSize prints how much of the watch log was read, and the time at which it ends.
func (a *app) noteSize(log *watchlog.Log, rows int) {
	if log == nil {
		a.notef("read %s", plural(rows, "row"))
		return
	}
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

// noteEvents prints the rows of each event in a log that has more than watches. It points out the events that nothing uses, and
// those that a method asks for in vain.
func (a *app) noteEvents(p *plan.Plan, log *eventlog.Log, shown string) {
	rows := log.Rows()
	list := func(names []string) string {
		const maxNamed = 10
		var words []string
		for _, name := range names[:min(len(names), maxNamed)] {
			words = append(words, fmt.Sprintf("%.100q (%s)", name, plural(rows[name], "row")))
		}
		if unnamed := len(names) - len(words); unnamed > 0 {
			words = append(words, fmt.Sprintf("and %d more", unnamed))
		}
		return strings.Join(words, ", ")
	}
	names := slices.SortedFunc(maps.Keys(rows), func(a, b string) int { return cmp.Or(rows[b]-rows[a], strings.Compare(a, b)) })
	watches := log.WatchEvents(p)
	if !log.HasOnly([]string{eventlog.Watch}) {
		a.notef("the events are %s; by default only %s counts as a watch", list(names), strings.Join(watches, " or "))
	}
	known := append(slices.Clone(watches), shown)
	for _, m := range p.Models {
		known = slices.AppendSeq(known, maps.Keys(m.Labels))
	}
	for _, e := range p.Events {
		known = append(known, e.Name)
	}
	for _, s := range build.Buildable(p) {
		known = append(known, s.Recipe.Events...)
		absent := slices.DeleteFunc(slices.Clone(s.Recipe.Events), func(name string) bool { return rows[name] > 0 })
		if len(absent) > 0 && len(absent) < len(s.Recipe.Events) {
			a.notef("note: %s also learns from %s, which the log does not have", s.Name, strings.Join(absent, " and "))
		}
	}
	if unknown := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(known, name) }); len(unknown) > 0 {
		a.notef("note: skipped the events that the rules do not know: %s. To learn from one, name it in the option events of a build; "+
			"--event none takes every row as a watch", list(unknown))
	}
}

func (a *app) noteCrawlers(log *watchlog.Log) {
	const maxNamed = 10
	if log == nil || len(log.Crawlers) == 0 {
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
