package host

import (
	"bytes"
	"log/slog"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"
)

const (
	linesPerSecond = 10
	lineBurst      = 50
	maxLineBytes   = 1 << 10
)

// Log takes a runtime's own messages, and the lines that its plugin prints.
type Log struct {
	*slog.Logger
	limiter *rate.Limiter
	dropped atomic.Int64 // lines since the last that was logged
}

func newLog(logger *slog.Logger) *Log {
	return &Log{Logger: logger, limiter: rate.NewLimiter(linesPerSecond, lineBurst)}
}

// Print logs a line that the plugin printed, unless it prints too many.
func (l *Log) Print(line []byte) {
	if !l.limiter.Allow() {
		l.dropped.Add(1)
		return
	}
	attributes := []any{"line", text(line)}
	if dropped := l.dropped.Swap(0); dropped > 0 {
		attributes = append(attributes, "dropped_before", dropped)
	}
	l.Info("plugin output", attributes...)
}

func text(line []byte) string { return strings.ToValidUTF8(string(line), "\uFFFD") }

// Lines is a writer that calls Each with every line that is not blank, cut to a bounded length.
type Lines struct {
	Each func(line []byte)

	pending []byte // the line that is being written
	last    []byte // the line that LastLineClause quotes
}

func (w *Lines) Write(b []byte) (int, error) {
	for line := range bytes.Lines(b) {
		w.pending = append(w.pending, line[:min(len(line), maxLineBytes-len(w.pending))]...)
		if line[len(line)-1] == '\n' {
			w.Flush()
		}
	}
	return len(b), nil
}

// Flush ends the line that is being written.
func (w *Lines) Flush() {
	if line := bytes.TrimSpace(w.pending); len(line) > 0 {
		w.Each(line)
		if !isGoCrash(w.last) { // a crash's first line says more than its stack trace
			w.last = append(w.last[:0], line...)
		}
	}
	w.pending = w.pending[:0]
}

func isGoCrash(line []byte) bool {
	return bytes.HasPrefix(line, []byte("fatal error: ")) || bytes.HasPrefix(line, []byte("panic: "))
}

// Forget flushes, and forgets the last line.
func (w *Lines) Forget() {
	w.Flush()
	w.last = w.last[:0]
}

// LastLineClause flushes, and returns a clause for an error message that quotes the last line, or "" if there is none.
func (w *Lines) LastLineClause() string {
	w.Flush()
	if len(w.last) == 0 {
		return ""
	}
	return "; it last printed: " + text(w.last)
}
