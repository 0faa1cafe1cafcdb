package served

import (
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// The bounds of the queue, in lines and in bytes. Past either bound, new lines are dropped.
const maxWaiting, maxWaitingBytes = 4096, 32 << 20

// Log appends lines to a file, on its own goroutine. It drops the lines that its queue has no room for, so that a slow
// disk delays no request.
type Log struct {
	path    string
	sample  float64
	logger  *slog.Logger
	results *prometheus.CounterVec

	lines        chan []byte
	waitingBytes atomic.Int64
	closing, end chan struct{} // closed by Close, and by the writing goroutine as it ends

	mu      sync.Mutex
	file    *os.File
	failing bool // the last write failed
}

// Open starts a log at path. sample is the share of requests to log, from 0 to 1.
func Open(path string, sample float64, logger *slog.Logger, metrics prometheus.Registerer) (*Log, error) {
	l := &Log{
		path:    path,
		sample:  sample,
		logger:  logger,
		lines:   make(chan []byte, maxWaiting),
		closing: make(chan struct{}),
		end:     make(chan struct{}),
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "recod_served_log_lines_total", Help: "Lines for the served log, by result: written, dropped or failure.",
		}, []string{"result"}),
	}
	if err := errors.Join(metrics.Register(l.results), l.Reopen()); err != nil {
		return nil, err
	}
	go l.run()
	return l, nil
}

// Reopen opens the path again, for log rotation. On an error the old file stays in use.
func (l *Log) Reopen() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.file
	l.file = file
	if old != nil {
		return old.Close()
	}
	return nil
}

// Wants decides at random whether to log a request. A nil Log wants no request.
func (l *Log) Wants() bool { return l != nil && rand.Float64() < l.sample }

// Add encodes a line and queues it for writing.
func (l *Log) Add(line Line) {
	line.Version = version
	text, err := json.Marshal(line)
	if err != nil {
		l.results.WithLabelValues("failure").Inc()
		return
	}
	if l.waitingBytes.Add(int64(len(text))) <= maxWaitingBytes {
		select {
		case l.lines <- text:
			return
		default:
		}
	}
	l.waitingBytes.Add(-int64(len(text)))
	l.results.WithLabelValues("dropped").Inc()
}

func (l *Log) run() {
	defer close(l.end)
	for {
		select {
		case line := <-l.lines:
			l.write(line)
		case <-l.closing:
			for len(l.lines) > 0 {
				l.write(<-l.lines)
			}
			return
		}
	}
}

func (l *Log) write(text []byte) {
	defer l.waitingBytes.Add(-int64(len(text)))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failing { // a full disk may have cut the last line short, so start a new line
		text = append([]byte{'\n'}, text...)
	}
	_, err := l.file.Write(append(text, '\n')) // in one call, so that daemons can share a file
	if err != nil && !l.failing {
		l.logger.Error("the served log cannot be written", "error", err)
	}
	l.failing = err != nil
	if l.failing {
		l.results.WithLabelValues("failure").Inc()
	} else {
		l.results.WithLabelValues("written").Inc()
	}
}

// Close writes the queued lines, and closes the file.
func (l *Log) Close() error {
	close(l.closing)
	<-l.end
	return l.file.Close()
}
