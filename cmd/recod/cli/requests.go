package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/cmd/recod/internal/server"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/engine/served"
	"github.com/recod/recod/sources/importer"
)

// requestFlags name a file of requests, for `recod diff` and `recod bench`.
type requestFlags struct {
	requests string
	now      timeFlag
}

func (f *requestFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.requests, "requests", "", "the `FILE` of requests, or - for standard input")
	flags.Var(&f.now, "now", "the `TIME` that now() gives; by default that of each logged request, or the present")
}

// readRequests calls do with each request in the file. Each request has a seed and a time, so that asking it again
// gives the same page. An error from do is reported with the number of the line.
func (a *app) readRequests(f requestFlags, bar *progress, do func(scene string, in runner.Input) error) error {
	present := time.Now()
	count := uint64(0)
	return a.readLogged(f.requests, bar, func(line served.Line) error {
		count++
		// A URL has its limit, seed and cursor among its params. A logged request has them as members of the line.
		asked, err := server.NewRequest(line.Scene, line.Params)
		if err != nil {
			return err
		}
		return do(asked.Scene, runner.Input{
			Params: asked.Params,
			Limit:  cmp.Or(asked.Limit, line.Limit),
			Seed:   *cmp.Or(asked.Seed, line.Seed, &count),
			Now:    cmp.Or(f.now.Time, line.Time, present),
			Cursor: cmp.Or(asked.Cursor, line.Cursor),
		})
	})
}

// readLogged calls do with each request in a file of requests, or with each page in a journal.
func (a *app) readLogged(path string, bar *progress, do func(served.Line) error) error {
	if journal.IsAt(path) {
		return readJournalPages(path, do)
	}
	file, err := a.input(path)
	if err != nil {
		return err
	}
	return importer.ReadLines(file, bar.reading, func(text string) error {
		if strings.HasPrefix(text, "#") {
			return nil
		}
		// Lines of a journal can come through a pipe, or under another name.
		journalled, journalErr := journal.Parse(text)
		if journalErr == nil {
			return ifPage(journalled, do)
		}
		line, err := served.Parse(text, server.Params)
		switch {
		case err == nil:
			return do(line)
		case strings.Contains(text, `"logged":`):
			return journalErr
		}
		return err
	})
}

// readJournalPages is readLogged for a journal under its own names, where a daemon may be writing the last line.
func readJournalPages(path string, do func(served.Line) error) error {
	for line, err := range journal.Read(path) {
		if err != nil {
			return err
		}
		if err := ifPage(line, do); err != nil {
			return fmt.Errorf("%s: page %s: %w", path, line.PageID, err)
		}
	}
	return nil
}

// ifPage calls do with the request of a journal's line, unless the line is an event.
func ifPage(l *journal.Line, do func(served.Line) error) error {
	if !l.IsPage() {
		return nil
	}
	return do(served.Line{Time: l.Time, Scene: l.Scene, Params: l.Params, Limit: l.Limit, Seed: &l.Seed, Cursor: l.Cursor})
}
