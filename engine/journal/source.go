package journal

import (
	"context"
	"iter"
	"strings"

	"github.com/recod/recod/rules/plan"
)

// Source is a journal to read. It is either files or a topic, and both give the same lines in the same order.
type Source interface {
	// Read yields the lines, as the function [Read] describes.
	Read(ctx context.Context) iter.Seq2[*Line, error]
	// Skim is like Read, but a page may lack its Items and its Samples. Those take most of the time that a page takes to parse.
	Skim(ctx context.Context) iter.Seq2[*Line, error]
	// String says where the journal is.
	String() string
}

// SourceOf returns the journal that the rules' settings name: their topic, or else the files in a data directory.
// settings may be nil. warn is told why a topic may lack lines, or has messages that are not lines.
func SourceOf(settings *plan.Journal, dataDir string, warn func(string)) Source {
	if !settings.IsTopic() {
		return Files{Folder(dataDir)}
	}
	return &topicSource{topic: topicOf(settings), dataDir: dataDir, warn: warn}
}

// Files is the Source of some paths, as [Read] takes them.
type Files []string

// Read implements [Source].
func (f Files) Read(context.Context) iter.Seq2[*Line, error] { return Read(f...) }

// Skim implements [Source].
func (f Files) Skim(context.Context) iter.Seq2[*Line, error] { return read(f, true) }

func (f Files) String() string { return strings.Join(f, ", ") }
