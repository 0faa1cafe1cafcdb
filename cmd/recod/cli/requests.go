package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/cmd/recod/internal/server"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/served"
	"github.com/recod/recod/sources/importer"
)

// requestFlags name a file of requests. diff and bench share them.
type requestFlags struct {
	requests string
	now      timeFlag
}

func (f *requestFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.requests, "requests", "", "the `FILE` of requests, or - for standard input")
	flags.Var(&f.now, "now", "the `TIME` that now() gives; by default that of each logged request, or the present")
}

// readRequests gives each request a seed and a time, so that asking it again gives the same page.
// An error of do is placed at its line.
func (a *app) readRequests(f requestFlags, bar *progress, do func(engine.Request) error) error {
	in, err := a.input(f.requests)
	if err != nil {
		return err
	}
	present := time.Now()
	count := uint64(0)
	return importer.ReadLines(in, bar.reading, func(text string) error {
		if strings.HasPrefix(text, "#") {
			return nil
		}
		count++
		asked, err := requestOf(text)
		if err != nil {
			return err
		}
		asked.Seed = cmp.Or(asked.Seed, new(count))
		asked.Now = cmp.Or(f.now.Time, asked.Now, present)
		return do(asked)
	})
}

func requestOf(text string) (engine.Request, error) {
	line, err := served.Parse(text, server.Params)
	if err != nil {
		return engine.Request{}, err
	}
	asked, err := server.NewRequest(line.Scene, line.Params)
	asked.Limit = cmp.Or(asked.Limit, line.Limit)
	asked.Seed = cmp.Or(asked.Seed, line.Seed)
	asked.Cursor = cmp.Or(asked.Cursor, line.Cursor)
	asked.Now = line.Time
	return asked, err
}
