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
	linesAtOnce    = 50
	lineBytes      = 1 << 10
)

// Log is where a runtime logs: what it has to say itself, and what its plugin prints.
type Log struct {
	*slog.Logger
	limiter *rate.Limiter
	dropped atomic.Int64
}

func newLog(logger *slog.Logger) *Log {
	return &Log{Logger: logger, limiter: rate.NewLimiter(linesPerSecond, linesAtOnce)}
}

// Print logs a line that the plugin printed, unless it prints too many.
func (l *Log) Print(line []byte) {
	if !l.limiter.Allow() {
		l.dropped.Add(1)
	} else if dropped := l.dropped.Swap(0); dropped > 0 {
		l.Info("plugin output", "line", text(line), "dropped_before", dropped)
	} else {
		l.Info("plugin output", "line", text(line))
	}
}

func text(line []byte) string { return strings.ToValidUTF8(string(line), "\uFFFD") }

// Lines is a writer that calls Each with every line that is not blank, cut to a bounded length.
type Lines struct {
	Each func(line []byte)

	pending, last []byte
}

func (w *Lines) Write(b []byte) (int, error) {
	for line := range bytes.Lines(b) {
		w.pending = append(w.pending, line[:min(len(line), lineBytes-len(w.pending))]...)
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
		if !isGoCrash(w.last) { // whose stack trace says less than its first line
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

// LastWords flushes, and returns a clause that quotes the last line, for an error; or "" if there is none.
func (w *Lines) LastWords() string {
	w.Flush()
	if len(w.last) == 0 {
		return ""
	}
	return "; it last printed: " + text(w.last)
}
