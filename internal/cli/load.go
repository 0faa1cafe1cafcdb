package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/importer"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/internal/tier"
)

type loadFlags struct {
	importer.Options
	decimal, dates string
}

func (a *app) load() *cobra.Command {
	var f loadFlags
	command := &cobra.Command{
		Use:   "load SOURCE FILE",
		Short: "Import CSV, TSV or JSON Lines into a source",
		Long: `Import CSV, TSV or JSON Lines, gzipped or not, into a source. FILE can be - for standard input.

Columns are found by name: key, which fills the placeholder in the source's key; then item and
optionally score for a list, value for a text or flag, and the field names for a record.
Each key in the file is replaced whole. A file with a bad row changes nothing.`,
		Example: `  recod load hot hot.csv
  recod load history ratings.csv --key userId --item movieId --score timestamp
  recod load video movies.dat --columns key,title,genres --separator ::`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.complete(sourceNames),
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.finish(); err != nil {
				return err
			}
			return a.changeSource(args[0], func(s *plan.Source, w *tier.Writer) error {
				return a.runLoad(command.Context(), s, w, args[1], f.Options)
			})
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.Keys, "key", nil, "the `COLUMN` of the key; repeat it for a key with several placeholders")
	flags.StringVar(&f.Item, "item", "", "the `COLUMN` of a list's ids")
	flags.StringVar(&f.Score, "score", "", "the `COLUMN` of a list's scores: numbers or times")
	flags.StringVar(&f.Value, "value", "", "the `COLUMN` of a text or flag")
	flags.StringToStringVar(&f.Fields, "field", nil, "a record's field and its column, as `NAME=COLUMN`; can be repeated")
	flags.StringSliceVar(&f.Columns, "columns", nil, "the `NAMES` of the columns of a file with no header, as a,b,c")
	flags.StringVar(&f.Separator, "separator", "", "the `TEXT` between cells, if not a comma, tab, semicolon, :: or |")
	flags.BoolVar(&f.NoQuotes, "no-quotes", false, "read quotes as plain text")
	flags.StringVar(&f.Encoding, "encoding", "", "the `NAME` of the encoding, if not UTF-8 or marked UTF-16: windows-1252, gb18030...")
	flags.StringVar(&f.decimal, "decimal", "", "the decimal `MARK`, . or , where the file leaves it in doubt")
	flags.StringVar(&f.dates, "dates", "", "the `ORDER` of 01/02/2024, dmy, mdy or ymd, where the file leaves it in doubt")
	return command
}

// finish reads the flags that are spelt differently from their options.
func (f *loadFlags) finish() error {
	var ok bool
	if f.DecimalMark, ok = map[string]byte{"": 0, ".": '.', ",": ','}[f.decimal]; !ok {
		return usagef("--decimal is . or , and not %q", f.decimal)
	}
	orders := map[string]spelling.DateOrder{
		"": spelling.UnknownOrder, "dmy": spelling.DayFirst, "mdy": spelling.MonthFirst, "ymd": spelling.YearFirst,
	}
	if f.DateOrder, ok = orders[strings.ToLower(f.dates)]; !ok {
		return usagef("--dates is dmy, mdy or ymd, not %q", f.dates)
	}
	f.Separator = cmp.Or(map[string]string{`\t`: "\t", "tab": "\t"}[f.Separator], f.Separator)
	if strings.ContainsAny(f.Separator, "\"\r\n") {
		return usagef("--separator cannot have a quote or a line end in it")
	}
	return nil
}

func (a *app) runLoad(ctx context.Context, s *plan.Source, w *tier.Writer, path string, o importer.Options) error {
	input, size := a.stdin, int64(-1)
	if path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		input = file
	}
	if err := os.MkdirAll(a.dataDir, 0o750); err != nil {
		return err
	}
	o.TempDir = a.dataDir // the system's may be in memory

	bar := newProgress(a.stderr)
	o.Writing = func(done, total int) { bar.counting("writing", done, total) }
	summary, err := importer.Load(ctx, s, w, path, io.TeeReader(input, bar.reading(size)), o)
	bar.clear()
	if err != nil {
		return err
	}
	for _, note := range summary.Notes {
		a.notef("note: %s", note)
	}
	for _, b := range w.Unbuilt {
		a.notef("note: the filter %s spares no reads until `recod bloom rebuild %[1]s` has built it", b.Name)
	}
	a.printf("loaded %s into %s of %s", plural(summary.Rows, "row"), plural(summary.Keys, "key"), s.Name)
	a.noteCaching(s)
	return nil
}
