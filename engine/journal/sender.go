package journal

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/internal/metrics"
)

const (
	// sendInterval is how often a sender looks for new lines.
	sendInterval = 250 * time.Millisecond
	// retryInterval is how long it waits after a failure, and how often it looks for files in the journal's own folder.
	retryInterval = 2 * time.Second
	// lastSendTimeout is how long a journal that is closing goes on sending.
	lastSendTimeout = 5 * time.Second
	// sendBytes is how much text is sent before the sender waits for the brokers.
	sendBytes = 2 << 20
)

// sender sends the files of a data directory to a topic. Each line is sent at least once. Of the senders that share a data
// directory, only the one that holds the lock is at work, and it sends the lines of all.
type sender struct {
	topic   topic
	dataDir string
	// sendsEarlier says whether the files in the journal's own folder are sent too.
	sendsEarlier bool
	logger       *slog.Logger
	metrics      *metrics.Set

	stop, abort context.CancelFunc
	end         chan struct{} // closed by the goroutine as it ends

	// Only the goroutine uses these.
	lock      *os.File  // nil while another sender has it
	producer  *producer // nil after a failure
	sent      *sentList
	files     map[string]*outgoing // by finished path
	caughtUp  time.Time            // the brokers have each line that was in the outbox then
	listed    time.Time            // when the journal's own folder was last listed
	isFailing bool
	throttle  rate.Sometimes
	warnOnce  sync.Once // of a short retention
}

// fileError is a failure to read one file, which need not hold up the others.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

func startSender(o Options) *sender {
	s := &sender{
		topic: topicOf(o.Settings), dataDir: o.DataDir, sendsEarlier: !o.Transient, metrics: o.Metrics,
		logger: o.Logger.With("topic", o.Settings.Kafka.Topic), end: make(chan struct{}),
		files: map[string]*outgoing{}, caughtUp: time.Now(), throttle: rate.Sometimes{Interval: time.Minute},
	}
	s.metrics.JournalSenders.Add(1)
	var running, lasting context.Context
	lasting, s.abort = context.WithCancel(context.Background())
	running, s.stop = context.WithCancel(lasting)
	go s.run(running, lasting)
	return s
}

// close sends the outbox's finished files, unless the brokers fail or take too long. The next sender sends what is left.
func (s *sender) close() {
	defer s.abort()
	defer time.AfterFunc(lastSendTimeout, s.abort).Stop()
	s.stop()
	<-s.end
}

// run works until running ends, and then sends the last lines until lasting ends.
func (s *sender) run(running, lasting context.Context) {
	defer close(s.end)
	defer s.resign()
	for wait := time.Duration(0); clock.Sleep(running, wait); {
		wait = sendInterval
		err := s.sendOutbox(lasting)
		if err == nil && s.lock != nil && s.sendsEarlier && time.Since(s.listed) >= retryInterval {
			err = s.sendEarlierFiles(running)
		}
		if err != nil {
			s.disconnect()
			wait = retryInterval
		}
		if running.Err() == nil {
			s.report(err)
		}
	}
	for wait := time.Duration(0); s.hasFinishedFiles(); wait = sendInterval {
		if !clock.Sleep(lasting, wait) || s.sendOutbox(lasting) != nil {
			s.logger.Warn("the journal's topic lacks some lines, which wait for the next daemon that uses the folder", "folder", outboxOf(s.dataDir))
			return
		}
	}
}

func (s *sender) hasFinishedFiles() bool {
	paths, _ := filesUnder(outboxOf(s.dataDir)) // sendOutbox has reported a folder that cannot be listed.
	return slices.ContainsFunc(paths, isFinished)
}

// report puts the outcome of a round in the log and the metrics.
func (s *sender) report(err error) {
	switch {
	case err != nil:
		s.throttle.Do(func() {
			s.logger.Error("the journal cannot be sent to its topic, so its lines wait on disk", "error", err, "folder", outboxOf(s.dataDir))
		})
		s.reportDelay()
	case s.isFailing:
		s.logger.Info("the journal is being sent to its topic again")
	}
	s.isFailing = err != nil
}

func (s *sender) reportDelay() { s.metrics.JournalDelay.Set(time.Since(s.caughtUp).Seconds()) }

// lockPath returns the file that the sender at work locks. Its modification time is that sender's caughtUp, for other senders to read.
func (s *sender) lockPath() string { return filepath.Join(outboxOf(s.dataDir), "_sender.lock") }

// inheritDelay takes over caughtUp from the last sender that was at work, so that a reload or a restart does not hide an outage.
func (s *sender) inheritDelay() {
	s.caughtUp = time.Now()
	paths, _ := filesUnder(outboxOf(s.dataDir)) // sendOutbox reports a folder that cannot be listed.
	for _, path := range paths {
		began, ok := beganAt(path)
		if ok && began.Before(s.caughtUp) { // No line is older than its file.
			s.caughtUp = began
		}
	}
	lock, err := os.Stat(s.lockPath())
	if err == nil && lock.ModTime().After(s.caughtUp) && lock.ModTime().Before(time.Now()) {
		s.caughtUp = lock.ModTime()
	}
	s.reportDelay()
}

// elect takes the lock. It returns errLocked if another sender has it.
func (s *sender) elect() error {
	if s.lock != nil {
		return nil
	}
	lock, err := os.OpenFile(s.lockPath(), os.O_RDONLY|os.O_CREATE, privateMode)
	if err != nil {
		return err
	}
	s.inheritDelay()
	if err := tryLock(lock); err != nil {
		return errors.Join(err, lock.Close())
	}
	s.lock = lock
	return nil
}

func (s *sender) resign() {
	s.disconnect()
	if s.metrics.JournalSenders.Add(-1) == 0 {
		s.metrics.JournalDelay.Set(0)
	}
	if s.lock != nil {
		_ = s.lock.Close() // Nothing was written to it.
	}
}

func (s *sender) connect(ctx context.Context) (err error) {
	if s.producer != nil {
		return nil
	}
	s.producer, err = s.topic.connect(ctx)
	if err != nil {
		return err
	}
	if err := s.topic.checkRetention(s.producer.state); err != nil {
		s.warnOnce.Do(func() { s.logger.Warn("the journal's topic keeps too little", "error", err) })
	}
	s.sent, err = readSentList(s.dataDir, s.topic, s.producer.state)
	return err
}

// disconnect makes the next round start afresh, since the topic's partitions or limits may have changed.
func (s *sender) disconnect() {
	if s.producer != nil {
		s.producer.close()
		s.producer = nil
	}
	for _, file := range s.files {
		file.rewind()
	}
}

// sendOutbox sends the outbox's new lines, and deletes the finished files.
func (s *sender) sendOutbox(ctx context.Context) error {
	began := time.Now()
	err := s.elect()
	if errors.Is(err, errLocked) {
		return nil
	}
	if err == nil {
		err = s.connect(ctx)
	}
	if err != nil {
		return err
	}
	outbox := outboxOf(s.dataDir)
	paths, failures := filesUnder(outbox)
	for _, path := range paths {
		err := s.sendFile(ctx, path)
		if _, isFilesFault := errors.AsType[fileError](err); err != nil && !isFilesFault {
			return err
		}
		if err == nil && isFinished(path) {
			err = unlessErasing(outbox, func() error { return os.Remove(path) })
		}
		if !errors.Is(err, fs.ErrNotExist) { // The file may just have been finished, or have expired.
			failures = errors.Join(failures, err)
		}
	}
	s.forgetDeletedFiles()
	if failures == nil {
		s.caughtUp = began
		_ = os.Chtimes(s.lockPath(), began, began) // Without it, the next sender only overstates the delay.
		s.reportDelay()
	}
	return failures
}

func (s *sender) forgetDeletedFiles() {
	for path := range s.files {
		// In this order, a file that is being renamed is seen under one of its names.
		if !exists(openPath(path)) && !exists(path) {
			s.forget(path)
		}
	}
}

func (s *sender) forget(path string) {
	if file := s.files[path]; file != nil {
		file.rewind()
		delete(s.files, path)
	}
}

// sendEarlierFiles sends the finished files of the journal's own folder that the topic lacks. New lines go between them.
func (s *sender) sendEarlierFiles(ctx context.Context) error {
	s.listed = time.Now()
	paths, err := s.sent.lacking(s.dataDir)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, isOpen)
	for _, path := range paths {
		name := listedName(s.dataDir, path)
		err := s.sendFile(ctx, path)
		_, isFilesFault := errors.AsType[fileError](err)
		switch {
		case err == nil:
			err = s.sent.add(name)
		case errors.Is(err, fs.ErrNotExist):
			err = nil
		case isFilesFault:
			s.reportDamage(err)
			s.sent.names[name] = struct{}{} // until the next connection
			err = nil
		}
		if err != nil {
			return err
		}
		s.forget(path)
		if err := s.sendOutbox(ctx); err != nil {
			return err
		}
	}
	if len(paths) > 0 {
		s.logger.Info("the journal's earlier files have been sent to its topic", "files", len(paths))
	}
	return nil
}

func (s *sender) reportDamage(err error) {
	s.metrics.JournalLines.WithLabelValues("failure").Inc()
	s.logger.Error("a part of the journal cannot be read, and is not sent to its topic", "error", err)
}

// sendFile sends the lines of a file that have not been sent. They all go to one partition, which keeps them in order.
func (s *sender) sendFile(ctx context.Context, path string) error {
	file := s.files[finishedPath(path)]
	if file == nil {
		file = &outgoing{}
		s.files[finishedPath(path)] = file
	}
	if err := file.refresh(path); err != nil {
		return fileError{err}
	}
	partition := int32(xxhash.Sum64String(nameOf(path)) % uint64(s.producer.state.partitions))
	for {
		batch, readErr := s.nextBatch(file)
		if batch.lines > 0 {
			for _, message := range batch.messages {
				message.Partition = partition
			}
			if err := s.producer.produce(ctx, batch.messages); err != nil {
				return err
			}
			file.acknowledged = batch.logged
			s.metrics.JournalSent.Add(float64(batch.lines))
			s.reportDelay()
		}
		if readErr != nil {
			file.rewind()
			return fileError{readErr}
		}
		if batch.bytes < sendBytes {
			return nil
		}
	}
}

// messageBatch is the messages of some lines.
type messageBatch struct {
	messages     []*kgo.Record
	lines, bytes int
	logged       int64 // of the last line
}

func (s *sender) nextBatch(file *outgoing) (batch messageBatch, _ error) {
	for batch.bytes < sendBytes {
		line, id, err := file.next(s.reportDamage)
		if line == nil {
			return batch, err
		}
		batch.messages = appendMessages(batch.messages, id, []byte(line.text), s.producer.maxValue())
		batch.lines++
		batch.bytes += len(line.text)
		batch.logged = id.logged
	}
	return batch, nil
}
