package embedded

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// logBuffer is a log that a test can read while a Store writes to it.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return strings.Contains(l.text.String(), text)
	})
}

func openLogged(t *testing.T, path string) (*Store, *logBuffer) {
	log := &logBuffer{}
	s, err := Options{Logger: slog.New(slog.NewTextHandler(log, nil))}.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, log
}

// storeWithReader returns a store whose latest write no checkpoint can copy until the reader is closed.
func storeWithReader(t *testing.T) (path string, s *Store, log *logBuffer, reader *conn) {
	path = filepath.Join(t.TempDir(), "store.db")
	s, log = openLogged(t, path)
	write(t, s, put("early", "x"))
	reader, err := connect(path, forReading)
	must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	must(t, reader.execScript("BEGIN; SELECT count(*) FROM kv"))
	write(t, s, put("late", "x"))
	return path, s, log, reader
}

func TestAMovedFileGetsItsWritesOnceAReaderEnds(t *testing.T) {
	path, s, log, reader := storeWithReader(t)
	must(t, os.Rename(path, path+".old"))
	log.await(t, "waiting for a reader")
	must(t, reader.Close())
	eventually(t, func() bool { return s.current.Load().err != nil })
	expectSound(t, path+".old", "x x", "early", "late")
}

func TestARemovedWALIsCopiedOnceAReaderEnds(t *testing.T) {
	path, s, log, reader := storeWithReader(t)
	must(t, os.Remove(path+walSuffix))
	log.await(t, "waiting for a reader")
	must(t, reader.Close())
	write(t, s, put("after", "x"))
	expect(t, s, "x x x", "early", "late", "after")
}

func TestAMovedFilesWALIsKeptIfAReaderNeverEnds(t *testing.T) {
	path, s, log, reader := storeWithReader(t)
	must(t, os.Link(path, path+".old"))
	for _, data := range []string{"second", "third"} { // The later replacement must not discard the kept WAL.
		fill(t, path+".new", data, "k0")
		must(t, os.Rename(path+".new", path))
		write(t, s, put("after", "x"))
		expect(t, s, data+" -", "k0", "late")
	}
	must(t, reader.Close())
	kept, err := filepath.Glob(path + "-wal.kept-*")
	if len(kept) != 1 {
		t.Fatalf("the kept WALs are %v, %v", kept, err)
	}
	log.await(t, filepath.Base(kept[0]))
	must(t, os.Rename(kept[0], path+".old"+walSuffix))
	expectSound(t, path+".old", "x x", "early", "late")
}

func TestAReaderOfADeletedFileDoesNotDelayTheNewOne(t *testing.T) {
	path, s, log, _ := storeWithReader(t)
	fill(t, path+".new", "new", "k0")
	must(t, os.Rename(path+".new", path))
	write(t, s, put("after", "x"))
	must(t, s.Close())
	if strings.Contains(log.text.String(), "waiting for a reader") {
		t.Error(log.text.String())
	}
}
