package cli

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/tier"
)

type loadFlags struct {
	fileFlags
	listSeparators []string
	prune, force   bool
}

func (a *app) load() *cobra.Command {
	var f loadFlags
	command := &cobra.Command{
		Use:   "load SOURCE FILE",
		Short: "Import CSV, TSV, JSON Lines or Parquet into a source",
		Long: `Import CSV, TSV or JSON Lines, gzipped or not, or Parquet, into a source. FILE can be a directory of
part files, or - for standard input.

Columns are found by name. The column key has the value of the placeholder in the source's key.
A list also needs item, and can have score. A text or flag has value. A record has its fields' names.
A vector can also come from numbered columns: dim_* stands for dim_0, dim_1 and so on.
Each key in the file is replaced, but a record keeps the fields that have no column.
A file with a bad row changes nothing.`,
		Example: `  recod load hot hot.csv
  recod load history ratings.csv --key userId --item movieId --score timestamp
  recod load video movies.dat --columns key,title,genres --separator ::
  recod load video embeddings.csv --key id --field 'vector=dim_*'
  recod load matrix spark-output/`,
		Args:              argumentCount(2, 2),
		PreRun:            a.createStoreOnWrite,
		ValidArgsFunction: a.completion(sourceNames),
		RunE: func(command *cobra.Command, args []string) error {
			o, err := f.options()
			if err != nil {
				return err
			}
			return a.withRules(func(p *plan.Plan, lease *tier.Lease) error {
				return a.runLoad(command.Context(), p, lease, args[0], args[1], o)
			})
		},
	}
	f.register(command.Flags())
	return command
}

func (f *loadFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.Keys, "key", nil, "the `COLUMN` of the key; repeat it for a key with several placeholders")
	flags.StringVar(&f.Item, "item", "", "the `COLUMN` of a list's ids")
	flags.StringVar(&f.Score, "score", "", "the `COLUMN` of a list's scores or ranks, as numbers or times; give none to keep the file's order")
	flags.Var(oneOf(&f.Best, map[string]importer.Best{"highest": importer.HighestFirst, "lowest": importer.LowestFirst}),
		"best", "the `END` of the scores that comes first: highest, or lowest as for ranks")
	flags.StringVar(&f.Value, "value", "", "the `COLUMN` of a text or flag; give none to make every flag true")
	flags.StringToStringVar(&f.Fields, "field", nil, "a record's field and its column, as `NAME=COLUMN`; can be repeated")
	flags.Var(oneOf(&f.DecimalMark, map[string]byte{"": 0, ".": '.', ",": ','}), "decimal", "the decimal `MARK` (. or ,) for a file whose numbers could be read either way")
	flags.StringArrayVar(&f.listSeparators, "list-separator", nil,
		"the `TEXT` between the values in a cell, or none; FIELD=TEXT sets it for one field, and can be repeated")
	flags.BoolVar(&f.LastWins, "last-wins", false, "if rows give one key different values, keep the last value")
	flags.BoolVar(&f.ShortRows, "short-rows", false, "read the cells that are missing from the end of a row as blank")
	flags.BoolVar(&f.prune, "prune", false, "remove the source's keys that are not in the file")
	flags.BoolVar(&f.force, "force", false, "let --prune remove more than half of the keys, or records that other sources share")
	f.fileFlags.register(flags)
}

// options checks the flags once they are parsed, and returns what they say.
func (f *loadFlags) options() (o data.LoadOptions, err error) {
	if err := f.finish(); err != nil {
		return o, err
	}
	f.ListSeparators, err = separatorsByField(f.listSeparators)
	if err != nil {
		return o, err
	}
	if f.force && !f.prune {
		return o, usagef("--force needs --prune")
	}
	return data.LoadOptions{Options: f.Options, Prune: f.prune, Force: f.force}, nil
}

// loadOptionsIn reads the query string of a posted file, whose params are the flags of load.
func loadOptionsIn(query url.Values) (data.LoadOptions, error) {
	var f loadFlags
	flags := pflag.NewFlagSet("load", pflag.ContinueOnError)
	f.register(flags)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		flag := flags.Lookup(name)
		if flag == nil {
			var names []string
			flags.VisitAll(func(known *pflag.Flag) { names = append(names, known.Name) })
			return data.LoadOptions{}, suggest.Errorf(suggest.Hint(name, names), "unknown query param %.100q", name)
		}
		for _, text := range query[name] {
			if err := flags.Set(name, cmp.Or(text, flag.NoOptDefVal)); err != nil {
				return data.LoadOptions{}, err
			}
		}
	}
	return f.options()
}

// separatorsByField reads the values of --list-separator. A value that names no field is stored under "".
func separatorsByField(values []string) (map[string]string, error) {
	separators := map[string]string{}
	for _, text := range values {
		field, separator, found := strings.Cut(text, "=")
		if !found || field == "" {
			field = ""
			separator = text
		}
		if separator == "" {
			return nil, usagef("--list-separator cannot be empty: write --list-separator none if each cell is one value")
		}
		separators[field] = unescapeSeparator(separator)
	}
	return separators, nil
}

// unescapeSeparator reads the spellings of the separators that are hard to type.
func unescapeSeparator(text string) string {
	escapes := map[string]string{`\t`: "\t", "tab": "\t", `\n`: "\n"}
	return cmp.Or(escapes[text], text)
}

func (a *app) runLoad(ctx context.Context, p *plan.Plan, lease *tier.Lease, name, path string, o data.LoadOptions) error {
	s, err := p.Source(name)
	if err != nil {
		return err
	}
	in, err := a.input(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(a.dataDir, 0o750); err != nil {
		return err
	}
	w, err := tier.NewWriter(p, s, lease)
	if err != nil {
		return err
	}
	o.TempDir = a.dataDir // The system's temporary directory may be in memory.

	bar := newProgress(a.stderr)
	o.Reading = bar.reading
	o.Writing = func(done, total int) { bar.counting("writing", done, total) }
	loaded, err := data.Load(ctx, p, s, w, in, o)
	bar.clear()
	if err != nil {
		return err
	}
	for _, note := range loaded.Notes {
		a.notef("note: %s", note)
	}
	a.noteUnbuilt(w.Unbuilt)
	a.printf("loaded %s into %s of %s", plural(loaded.Rows, "row"), plural(loaded.Keys, "key"), s.Name)
	if o.Prune {
		a.printf("pruned %s that the file does not have", plural(loaded.Pruned, "key"))
	}
	a.noteCaching(p, s)
	return nil
}
