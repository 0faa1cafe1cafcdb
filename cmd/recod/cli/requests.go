package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/cmd/recod/internal/server"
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
	file, err := a.input(f.requests)
	if err != nil {
		return err
	}
	present := time.Now()
	count := uint64(0)
	return importer.ReadLines(file, bar.reading, func(text string) error {
		if strings.HasPrefix(text, "#") {
			return nil
		}
		count++
		line, err := served.Parse(text, server.Params)
		if err != nil {
			return err
		}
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
