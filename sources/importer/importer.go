// Package importer reads CSV, TSV, JSON Lines and Parquet files, either to load a source or as a watch log.
//
// A load has two phases. The first phase checks every row and sorts the rows by key. It spills to disk, so memory is
// bounded whatever the file's size and order. The second phase writes, and starts only if the whole file is valid.
package importer

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// Options says how to read a file. The zero value suits a file whose header has the default column names.
type Options struct {
	Keys               []string // the column that holds the key, or a column for each of the key's placeholders
	Item, Score, Value string   // column names; Score and Value can be "none"
	Best               Best
	Fields             map[string]string // the column for each field of a record, by field name

	Columns     []string // names for the columns, in place of a header
	Header      Header
	Separator   string
	NoQuotes    bool
	Encoding    string
	DecimalMark byte
	DateOrder   spelling.DateOrder
	TimeUnit    spelling.TimeUnit
	IDs         IDReading
	// ListSeparators holds, by field, the separator between the values in a list cell. The entry for "" applies to all
	// other columns.
	ListSeparators map[string]string

	// LastWins allows rows that give different values for the same key. The last row's value is kept.
	LastWins bool
	// ShortRows allows a record's row to end early. Its missing cells are then blank.
	ShortRows bool

	// MaxSortedBytes, unless it is 0, bounds the disk space that sorting takes. A small file can hold a great many rows.
	MaxSortedBytes int64
	// TempDir is the directory for sorting a file that is too large to sort in memory.
	TempDir string
	// Reading, if set, is told how many bytes of the input have been read so far. total is Input.Size.
	Reading func(done, total int64)
	// Writing, if set, is told how many rows have been written so far.
	Writing func(done, total int)
}

// Summary says what was loaded.
type Summary struct {
	Rows, Keys int
	// Notes are things about the file that were allowed, but that its author may not expect.
	Notes []string
}

// Destination stores the keys of a source, each with a value in the native format. A pair is valid only until the next
// pair is read.
type Destination interface {
	// Check returns an error if any of the pairs could not be stored. It writes nothing.
	Check(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error
	// Put stores the pairs. keys yields only their keys. Put may iterate over each sequence more than once.
	Put(ctx context.Context, keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error
}

var errWriting = errors.New("the file is valid, but storing its data failed")

// lineError is an error at a line of the input.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return e.err.Error() }

func (e *lineError) Unwrap() error { return e.err }

func atLine(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

// Load reads an input into a source. Each key in the input gets a new value, except that a record keeps the stored
// fields that its rows do not have. If the input has an error, nothing is written, and the error starts with the file
// and line.
func Load(ctx context.Context, s *plan.Source, to Destination, in Input, o Options) (summary Summary, err error) {
	pass := &readPass{Input: in, options: o}
	pass.layout, err = newLayout(s, o)
	if err == nil {
		summary, err = load(ctx, pass, to)
	}
	if err != nil && !errors.Is(err, errWriting) {
		err = fmt.Errorf("%w (nothing was changed)", pass.locate(err))
	}
	return summary, err
}

func load(ctx context.Context, pass *readPass, to Destination) (Summary, error) {
	layout := pass.layout
	o := pass.options
	sorted := &sorter{dir: o.TempDir, runBytes: runBytes, maxBytes: o.MaxSortedBytes}
	defer sorted.close()
	encoder := &encoder{layout: layout}
	rows := 0
	for row, err := range pass.rows() {
		rows++
		if err == nil {
			err = encoder.add(sorted, row)
		}
		if err == nil && rows%4096 == 0 {
			err = ctx.Err()
		}
		if err != nil {
			return Summary{}, err
		}
	}

	var g *grouper // the grouper of the latest pass over the rows
	pairs := func(progress func(done, total int)) iter.Seq2[store.Pair, error] {
		return func(yield func(store.Pair, error) bool) {
			g = &grouper{layout: layout, sorted: sorted, progress: progress, scoresByPosition: encoder.direction != HighestFirst}
			g.pairs(yield)
		}
	}
	keys := &grouper{layout: layout, sorted: sorted}
	if err := keys.check(); err != nil {
		return Summary{}, err
	}
	if err := to.Check(ctx, pairs(nil)); err != nil {
		return Summary{}, err
	}
	if err := to.Put(ctx, keys.distinctKeys, pairs(o.Writing)); err != nil {
		return Summary{}, fmt.Errorf("%w: %w", errWriting, err)
	}
	return Summary{Rows: rows, Keys: g.keys, Notes: layout.notes(pass.location)}, nil
}
