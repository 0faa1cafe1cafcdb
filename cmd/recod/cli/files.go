package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/pflag"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/sources/importer"
)

// fileFlags say how a file is written. load, build and eval share them.
type fileFlags struct {
	importer.Options
}

var dateOrders = map[string]spelling.DateOrder{
	"": spelling.UnknownOrder, "dmy": spelling.DayFirst, "mdy": spelling.MonthFirst, "ymd": spelling.YearFirst,
}

var timeUnits = map[string]spelling.TimeUnit{
	"years": spelling.Years, "excel": spelling.ExcelDays, "days": spelling.UnixDays, "s": spelling.UnixSeconds,
	"ms": spelling.UnixMilliseconds, "us": spelling.UnixMicroseconds, "ns": spelling.UnixNanoseconds,
}

func (f *fileFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Columns, "columns", nil, "the `NAMES` of the columns of a file with no header, as a,b,c")
	flags.Var(oneOf(&f.Header, map[string]importer.Header{"yes": importer.HasHeader, "no": importer.NoHeader}),
		"header", "with --columns, `WHETHER` the first row is a header to skip: yes or no")
	flags.StringVar(&f.Separator, "separator", "", "the `TEXT` between cells, if not a comma, tab, semicolon, :: or |")
	flags.BoolVar(&f.NoQuotes, "no-quotes", false, "read quotes as plain text")
	flags.StringVar(&f.Encoding, "encoding", "", "the `NAME` of the encoding, if not UTF-8 or marked UTF-16: windows-1252, gb18030...")
	flags.Var(oneOf(&f.DateOrder, dateOrders), "dates", "the `ORDER` of 01/02/2024, dmy, mdy or ymd, where the file leaves it in doubt")
	flags.Var(oneOf(&f.TimeUnit, timeUnits), "times", "the `UNIT` of times that are numbers: years, excel, or Unix days, s, ms, us or ns")
	flags.Var(oneOf(&f.IDs, map[string]importer.IDReading{"whole": importer.WholeIDs, "text": importer.TextIDs}),
		"ids", "`HOW` to read an id such as 7.0: whole, as 7, or text, as it is written")
}

// choice is a flag that takes one of a few words.
type choice[T any] struct {
	target   *T
	meanings map[string]T
	word     string
}

func oneOf[T any](target *T, meanings map[string]T) pflag.Value {
	return &choice[T]{target: target, meanings: meanings}
}

func (c *choice[T]) String() string { return c.word }

func (c *choice[T]) Type() string { return "string" }

func (c *choice[T]) Set(word string) error {
	meaning, ok := c.meanings[strings.ToLower(word)]
	if !ok {
		words := slices.DeleteFunc(slices.Sorted(maps.Keys(c.meanings)), func(word string) bool { return word == "" })
		return fmt.Errorf("give %s", english.WordSeries(words, "or"))
	}
	*c.target = meaning
	c.word = word
	return nil
}

// finish checks the flags once they are parsed, and turns a --separator of tab or \t into a tab.
func (f *fileFlags) finish() error {
	if f.Header == importer.NoHeader && f.Columns == nil {
		return usagef("--header no needs --columns, to name the columns")
	}
	f.Separator = cmp.Or(map[string]string{`\t`: "\t", "tab": "\t"}[f.Separator], f.Separator)
	if strings.ContainsAny(f.Separator, "\"\r\n") {
		return usagef("--separator cannot have a quote or a line end in it")
	}
	return nil
}

// input returns the input at a path. The path - is standard input.
func (a *app) input(path string) (importer.Input, error) {
	if path == "-" {
		return importer.Stream("standard input", a.stdin), nil
	}
	return importer.Path(path)
}

// replaceFile writes a file, which takes the place of any earlier file only once it is whole. A daemon may be watching the path.
func replaceFile(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	err = errors.Join(write(file), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The first error is the one that matters.
	}
	return err
}
