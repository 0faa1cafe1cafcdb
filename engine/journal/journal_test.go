package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestCloseWaitsForAnotherSweeperToLetGoOfItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		j := s.open(time.Hour)
		s.must(j.AddEvent(event("7", "a")))
		// A copy of the descriptor keeps the lock after the journal has closed its own.
		held, err := unix.Dup(int(j.files.file.Fd()))
		s.must(err)
		time.AfterFunc(time.Second, func() { _ = unix.Close(held) })
		j.Close()
		if finished := s.files("*.jsonl"); len(finished) != 1 {
			t.Errorf("the finished files are %v", finished)
		}
	})
}

func TestAnEventIsInTheFileOnceItIsAdded(t *testing.T) {
	s := newSite(t)
	j := s.open(0)
	j.AddPage(page("7", "a"))
	s.must(j.AddEvent(event("7", "b")))
	s.expect("a b")
	if shown := s.files("*.jsonl"); shown != nil {
		t.Errorf("other programs see the open file: %v", shown)
	}
	j.AddPage(page("7", "c"))
	j.Close()
	s.expect("a b c", s.files("*.jsonl")...)
	for _, path := range append(s.files("*"), Folder(s.dir)) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestJournalsShareAFolder(t *testing.T) {
	const writers, each = 3, 500
	s := newSite(t)
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			j := s.open(time.Hour)
			defer j.Close()
			for range each {
				j.AddPage(page("7", "a"))
			}
		})
	}
	all.Wait()
	if lines := len(strings.Fields(s.items())); lines != writers*each || s.counted("written") != lines || len(s.files("*")) != writers {
		t.Errorf("there are %d lines in %v", lines, s.files("*"))
	}
}

func TestFilesAreFinishedByAgeAndDeletedAfterKeep(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		usersFile := s.save("mine.jsonl", "")
		j := s.open(time.Hour)
		defer j.Close()
		time.Sleep(maxFileAge - time.Second)
		j.AddPage(page("7", "old"))
		time.Sleep(2 * time.Second)
		s.expect("old", s.files("2*.jsonl")...)
		j.AddPage(page("7", "new"))
		time.Sleep(time.Hour - 3*time.Second)
		s.expect("old new")
		time.Sleep(2 * time.Minute)
		s.expect("new")
		if files := s.files("*"); len(files) != 3 || files[2] != usersFile {
			t.Errorf("the files are %v", files)
		}
	})
}

func TestAFileIsFinishedBySize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		j := s.open(0)
		defer j.Close()
		for range maxFileBytes >> 20 {
			s.must(j.AddEvent(event("7", strings.Repeat("a", 1<<20))))
		}
		time.Sleep(2 * writeInterval)
		if files := s.files("*.jsonl"); len(files) != 1 {
			t.Errorf("the finished files are %v", files)
		}
	})
}

func TestATornLineIsSkippedAndThenCutOff(t *testing.T) {
	s := newSite(t)
	whole := encoded(0, page("7", "a"))
	torn := encoded(1, page("7", strings.Repeat("b", 10_000)))
	for _, end := range []int{1, 10, 100, 5000, len(torn) - 2} {
		s.must(os.RemoveAll(Folder(s.dir)))
		s.save(openName(1), whole+torn[:end])
		s.save(openName(2), torn[:end])
		s.expect("a")
		s.open(0).Close()
		if files := s.files("*"); len(files) != 1 || isOpen(files[0]) || s.text(files[0]) != whole {
			t.Errorf("with %d bytes of a line, the files are %v", end, files)
		}
	}
}

func TestTheJournalOutlivesItsFolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.must(os.WriteFile(Folder(s.dir), nil, 0o600))
		j := s.open(0)
		defer j.Close()
		if err := j.AddEvent(event("7", "a")); !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("with a file in the folder's place: %v", err)
		}
		for _, item := range []string{"b", "c"} {
			s.must(os.RemoveAll(Folder(s.dir)))
			time.Sleep(2 * writeInterval)
			s.must(j.AddEvent(event("7", item)))
			s.expect(item)
		}
	})
}

// limitFileSize makes the kernel cut short each write that goes past a size, as a full disk does.
func limitFileSize(s *site, size uint64) (lift func()) {
	var before syscall.Rlimit
	s.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	s.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	lift = func() { s.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	s.Cleanup(lift)
	return lift
}

func TestAFailedWriteLeavesNoHalfLine(t *testing.T) {
	s := newSite(t)
	j := s.open(0)
	s.must(j.AddEvent(event("7", "a")))
	lift := limitFileSize(s, 1<<20)
	err := j.AddEvent(event("7", strings.Repeat("b", 2<<20)))
	lift()
	s.must(j.AddEvent(event("7", "c")))
	j.Close()
	s.expect("a c")
	if !errors.Is(err, syscall.EFBIG) || s.counted("failure") != 1 || !strings.Contains(s.log.String(), "lines_lost=1") {
		t.Errorf("the error is %v, and the log has %s", err, &s.log)
	}
}

// stuckDisk is a destination whose writes wait until it is closed.
type stuckDisk chan struct{}

func (d stuckDisk) write([]byte) error {
	<-d
	return nil
}

func (stuckDisk) maintain(func()) {}

func TestAStuckDiskHoldsUpNoPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		disk := make(stuckDisk)
		j := &Journal{params: declared, queue: startQueue("journal", disk, s.logger(), s.metrics.JournalLines)}
		if err := j.AddEvent(event("7", "a")); !errors.Is(err, errSlow) {
			t.Errorf("an event that waits for the disk gets %v", err)
		}
		began := time.Now()
		for range maxQueueBytes>>20 + 5 {
			j.AddPage(page("7", strings.Repeat("a", 1<<20)))
		}
		if err := j.AddEvent(event("7", "b")); !errors.Is(err, errQueueFull) || time.Since(began) > 0 {
			t.Errorf("an event that finds the queue full gets %v", err)
		}
		close(disk)
		j.queue.close()
		if s.counted("dropped") != 6 || !strings.Contains(s.log.String(), "lines_lost=6") {
			t.Errorf("%d lines are counted as dropped, and the log has %s", s.counted("dropped"), &s.log)
		}
	})
}

func TestAnAwaitedEventWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		disk := make(stuckDisk)
		j := &Journal{params: declared, queue: startQueue("journal", disk, s.logger(), s.metrics.JournalLines)}
		defer j.queue.close()
		for range maxQueueBytes>>20 + 1 { // The first is being written.
			j.AddPage(page("7", strings.Repeat("a", 1<<20)))
			synctest.Wait()
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := j.AwaitEvent(brief, event("7", "b")); !errors.Is(err, errQueueFull) {
			t.Errorf("an event that finds no room in time gets %v", err)
		}
		if err := j.Sync(brief); !errors.Is(err, errSlow) {
			t.Errorf("with a stuck disk, Sync returns %v", err)
		}
		time.AfterFunc(time.Hour, func() { close(disk) })
		s.must(j.AwaitEvent(t.Context(), event("7", "c")))
		if s.counted("dropped") != 0 || s.counted("written") != maxQueueBytes>>20+2 {
			t.Errorf("%d lines were dropped, and %d written", s.counted("dropped"), s.counted("written"))
		}
	})
}

func TestSyncWritesTheQueuedLinesOrFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		j := s.open(0)
		defer j.Close()
		j.AddPage(page("7", strings.Repeat("a", 1<<20)))
		s.must(j.Sync(t.Context()))
		s.expect(strings.Repeat("a", 1<<20))
		lift := limitFileSize(s, 1<<20)
		j.AddPage(page("7", strings.Repeat("b", 2<<10)))
		err := j.Sync(t.Context())
		lift()
		if !errors.Is(err, syscall.EFBIG) {
			t.Errorf("after a line was lost, Sync returns %v", err)
		}
	})
}

const benchmarkLines = 300_000

// benchmarkJournal writes a journal of three nodes, with a page of 20 items and then an event for each user.
func benchmarkJournal(b *testing.B) *site {
	s := newSite(b)
	journals := []*Journal{s.open(0), s.open(0), s.open(0)}
	for i := range benchmarkLines / 2 {
		shown := page(fmt.Sprint(i), "v0")
		for item := range 19 {
			shown.Items = append(shown.Items, fmt.Sprint("v", i%1000+item))
		}
		shown.PageID = fmt.Sprintf("%024d", i)
		shown.Experiments = map[string]string{"freshness": "control"}
		watch := event(fmt.Sprint(i), "v0")
		watch.PageID = shown.PageID
		watch.EventID = shown.PageID
		journals[i%3].AddPage(shown)
		s.must(journals[i%3].AddEvent(watch))
	}
	for _, j := range journals {
		j.Close()
	}
	return s
}

func BenchmarkRead(b *testing.B) {
	s := benchmarkJournal(b)
	for b.Loop() {
		for _, err := range Read(s.dir) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.N*benchmarkLines)/b.Elapsed().Seconds(), "lines/s")
}
