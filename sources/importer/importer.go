// Package importer reads CSV, TSV, JSON Lines and Parquet: into a source, or as a watch log.
//
// A load works in two phases. First it checks every row and sorts them by key, spilling to disk, so
// memory is bounded whatever the file's size and order. Only then does it write.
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

// Options say how to read a file. The zero value suits a file with the usual header.
type Options struct {
	Keys               []string // the column for the key, or one for each of its placeholders
	Item, Score, Value string   // the last two can be "none"
	Best               Best
	Fields             map[string]string // columns by field

	Columns     []string // of a file that has no header
	Header      Header
	Separator   string
	NoQuotes    bool
	Encoding    string
	DecimalMark byte
	DateOrder   spelling.DateOrder
	TimeUnit    spelling.TimeUnit
	IDs         IDReading
	// ListSeparators has what stands between the values of a cell, by field. That of "" is for all other columns.
	ListSeparators map[string]string

	// LastWins allows rows that give one key different values.
	LastWins bool
	// ShortRows allows a record's row to end early. Its missing cells are then blank.
	ShortRows bool

	// TempDir takes the rows of a file that is too large to sort in memory.
	TempDir string
	// Reading is told how many bytes have been read so far, of the input's Size.
	Reading func(done, total int64)
	// Writing is told how many of the rows have been written so far.
	Writing func(done, total int)
}

// Summary says what was loaded.
type Summary struct {
	Rows, Keys int
	// Notes are things about the file that were allowed, but that its author may not expect.
	Notes []string
}

// Destination is where the values of a source go: its keys, each with a value in the native format.
// A pair's memory is reused once the next is asked for.
type Destination interface {
	// Check returns why one of the pairs could not be stored, or nil.
	Check(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error
	// Put stores the pairs. It may go through them, and through their keys, more than once.
	Put(ctx context.Context, keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error
}

var errWriting = errors.New("the file is sound, but writing it failed")

// lineError is a mistake at a line of the file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return e.err.Error() }

func (e *lineError) Unwrap() error { return e.err }

func atLine(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

// Load reads an input into a source. Each key in it is replaced whole, except for the fields of a record that its rows do not have.
// If it has a mistake, nothing is written, and the error starts with the file and line.
func Load(ctx context.Context, s *plan.Source, to Destination, in Input, o Options) (summary Summary, err error) {
	pass := &reading{Input: in, options: o}
	pass.layout, err = newLayout(s, o)
	if err == nil {
		summary, err = load(ctx, pass, to)
	}
	if err != nil && !errors.Is(err, errWriting) {
		err = fmt.Errorf("%w (nothing was changed)", pass.explain(err))
	}
	return summary, err
}

func load(ctx context.Context, pass *reading, to Destination) (Summary, error) {
	layout, o := pass.layout, pass.options
	sorted := &sorter{dir: o.TempDir, runBytes: runBytes}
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

	var g *grouper // of the latest pass over the rows
	pairs := func(progress func(done, total int)) iter.Seq2[store.Pair, error] {
		return func(yield func(store.Pair, error) bool) {
			g = &grouper{layout: layout, sorted: sorted, progress: progress, scoresByPlace: encoder.direction != HighestFirst}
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
	if err := to.Put(ctx, keys.distinct, pairs(o.Writing)); err != nil {
		return Summary{}, fmt.Errorf("%w: %w", errWriting, err)
	}
	return Summary{Rows: rows, Keys: g.keys, Notes: layout.notes(pass.place)}, nil
}
