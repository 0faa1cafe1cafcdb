package journal

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

// Folder returns the folder that holds the journal of a data directory.
func Folder(dataDir string) string { return filepath.Join(dataDir, "journal") }

// Options configure a Journal.
type Options struct {
	DataDir string
	// Params are the declared params. No other param is recorded.
	Params []*plan.Param
	// Settings say how long lines are kept, and whether they go to a topic.
	Settings *plan.Journal
	// Transient is for a short-lived program, which may be trying out rules. It leaves the earlier files in the
	// journal's folder alone, and neither deletes nor sends them.
	Transient bool
	Logger    *slog.Logger
	Metrics   *metrics.Set
}

// Journal appends pages and events to files of its own, so any number of Journals can share a folder. If the journal is a topic,
// it sends the files on in the background. It is safe for concurrent use. A nil Journal records nothing.
type Journal struct {
	params []*plan.Param
	queue  *queue
	files  *files
	sender *sender   // nil unless the journal is a topic
	logged time.Time // of the latest line; guarded by the queue
}

// Open starts a journal. It does not fail, because a node must start even if its disk is full or its brokers are down.
// The journal logs such a problem, and tries again.
func Open(o Options) *Journal {
	j := &Journal{params: o.Params, files: openFiles(o)}
	j.queue = startQueue("journal", j.files, o.Logger, o.Metrics.JournalLines)
	if o.Settings.IsTopic() {
		j.sender = startSender(o)
	}
	return j
}

// AddPage queues a page, and never waits for the disk. A page that cannot be written is counted and logged.
func (j *Journal) AddPage(page *Line) {
	if j != nil {
		j.add(page)
	}
}

// AddEvent returns once an event would survive the death of the process. If the disk is slow, it gives up after a second,
// and the event may still be written. An event that cannot be written is counted and logged.
func (j *Journal) AddEvent(event *Line) error {
	if j == nil {
		return nil
	}
	b := j.add(event)
	if b == nil {
		return errQueueFull
	}
	j.queue.hurry()
	select {
	case <-b.done:
		return b.err
	case <-time.After(eventTimeout):
		return errSlow
	}
}

// AwaitEvent is AddEvent for a caller that can wait. It waits for room in the queue, and for a slow disk, until ctx ends.
func (j *Journal) AwaitEvent(ctx context.Context, event *Line) error {
	if j == nil {
		return nil
	}
	b, err := j.queue.addWhenRoom(ctx, appendLine(nil, event, j.params), j.stamp)
	if err != nil {
		return err
	}
	return j.queue.await(ctx, b)
}

// Sync returns nil once the lines that were added before the call would survive a loss of power. It fails if a line that was
// still queued cannot be written. It does not repeat an error that AddEvent or AwaitEvent has returned, so a caller that must
// lose no event adds each with AwaitEvent, and then calls Sync.
func (j *Journal) Sync(ctx context.Context) error {
	if j == nil {
		return nil
	}
	if err := j.queue.drain(ctx); err != nil {
		return err
	}
	synced := make(chan error, 1)
	go func() { synced <- j.files.sync() }()
	select {
	case err := <-synced:
		return err
	case <-ctx.Done():
		return errSlow
	}
}

const eventTimeout = time.Second

var errSlow = errors.New("the disk is too slow")

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (j *Journal) add(line *Line) *batch {
	buffer := buffers.Get().(*[]byte)
	text := appendLine((*buffer)[:0], line, j.params)
	b := j.queue.add(text, j.stamp)
	if cap(text) <= batchBytes {
		*buffer = text
		buffers.Put(buffer)
	}
	return b
}

// stamp gives a line its logged time. That time never goes back, even if the clock does, so each file is in order.
func (j *Journal) stamp(line []byte) {
	if now := time.Now().Round(0); now.After(j.logged) { // Round drops the monotonic reading, which the lines do not have.
		j.logged = now
	}
	appendTime(line[:len(lineStart)], j.logged) // in place of blankTime
}

// Close writes the queued lines, finishes the file, and gives a topic's brokers a few seconds to take the last lines.
// No line may be added during or after it.
func (j *Journal) Close() {
	if j == nil {
		return
	}
	j.queue.close()
	j.files.close()
	if j.sender != nil {
		j.sender.close()
	}
}
