package journal

import (
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/recod/recod/internal/limit"
)

func compressed(text string) string {
	var out strings.Builder
	compressor := gzip.NewWriter(&out)
	_, _ = compressor.Write([]byte(text))
	_ = compressor.Close()
	return out.String()
}

func TestNodesAreReadAsOneInTheOrderOfLogging(t *testing.T) {
	late := event("7", "d")
	late.Time = time.Unix(1, 0)
	s := newSite(t)
	s.save(finishedName(1), encoded(2, page("7", "b"))+encoded(5, page("7", "e")))
	s.save("other/"+openName(2), encoded(1, page("7", "a"))+encoded(4, late))
	s.save(finishedName(3)+".gz", compressed(encoded(3, event("7", "c"))))
	s.save("._"+finishedName(1), "what macOS adds")
	s.save("notes.txt", "not a journal")
	elsewhere := newSite(t).save("renamed.txt", "\ufeff"+strings.ReplaceAll(encoded(6, page("7", "f")), "\n", "\r\n\r\n"))
	s.expect("a b c d e f", elsewhere, Folder(s.dir))
}

func TestCopiesOfAFileAreReadOnce(t *testing.T) {
	s := newSite(t)
	first := encoded(1, page("7", "a"))
	s.save("early/"+openName(1), first)
	s.save("late/"+finishedName(1), first+encoded(2, page("7", "b")))
	s.save("later/"+openName(1), first)
	s.expect("a b", s.dir, s.dir)
}

func TestAFileThatIsFinishedDuringARead(t *testing.T) {
	s := newSite(t)
	s.save(finishedName(1), encoded(1, page("7", "a")))
	open := s.save(openName(2), encoded(2, page("7", "b")))
	lines := 0
	for _, err := range Read(s.dir) {
		s.must(err)
		if lines == 0 {
			s.must(finish(open))
		}
		lines++
	}
	if lines != 2 {
		t.Errorf("%d lines were read", lines)
	}
}

func TestARetriedEventIsReadOnce(t *testing.T) {
	sent := func(second int, change func(*Line)) string {
		l := event("7", "a")
		l.EventID = "e"
		l.Params["seconds"] = 1
		change(l)
		return encoded(second, l)
	}
	same := func(*Line) {}
	for name, c := range map[string]struct {
		again string
		lines int
	}{
		"a retry":         {sent(600, same), 1},
		"past the window": {sent(601, same), 2},
		"another id":      {sent(1, func(l *Line) { l.EventID = "f" }), 2},
		"another event":   {sent(1, func(l *Line) { l.Event = "like" }), 2},
		"another user":    {sent(1, func(l *Line) { l.Params["uid"] = "8" }), 2},
		"another number":  {sent(1, func(l *Line) { l.Params["seconds"] = 2 }), 2},
		"another item":    {sent(1, func(l *Line) { l.Items = []string{"b"} }), 2},
		"no id":           {encoded(1, event("7", "a")) + encoded(1, event("7", "a")), 3},
	} {
		s := newSite(t)
		s.save(finishedName(1), sent(0, same))
		s.save(finishedName(2), c.again)
		if got := s.items(); len(strings.Fields(got)) != c.lines {
			t.Errorf("%s: the journal has %q", name, got)
		}
	}
}

func TestABatchThatIsDeliveredAgainADayLaterIsReadOnce(t *testing.T) {
	const day, committed, stored = 86_400, limit.InputBatch / 2, limit.InputBatch * 3 / 2
	var text strings.Builder
	deliver := func(second, partition, from, end int) {
		for offset := from; offset < end; offset++ {
			l := event("7", "a")
			l.EventID = fmt.Sprint(partition, "-", offset%stored) // The last message uses the first one's id again.
			l.Message = fmt.Sprintf("watches-%d@%d", partition, offset)
			text.WriteString(encoded(second, l))
		}
	}
	deliver(0, 0, 0, stored)
	deliver(1, 1, 0, stored)
	deliver(day, 0, committed, stored+1)
	s := newSite(t)
	s.save(finishedName(1), text.String())
	if lines := len(strings.Fields(s.items())); lines != 2*stored+1 {
		t.Errorf("%d messages are read as %d lines", 2*stored+1, lines)
	}
}

func TestOnlyFilesThatOverlapAreOpenTogether(t *testing.T) {
	const files = 300
	s := newSite(t)
	for i := range files {
		s.save(finishedName(i), encoded(i, page("7", "a"))+encoded(i+2, page("7", "b")))
	}
	var before syscall.Rlimit
	s.must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	s.must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 50, Max: before.Max}))
	defer func() { s.must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }()
	if lines := len(strings.Fields(s.items())); lines != 2*files {
		t.Errorf("%d lines were read", lines)
	}
}

func TestReadNamesWhatItCannotRead(t *testing.T) {
	s := newSite(t)
	good := encoded(1, page("7", "a"))
	zipped := compressed(strings.Repeat(good, 10))
	for path, want := range map[string]string{
		s.save("damaged.jsonl", good+"{\n"+good):                      "damaged.jsonl:2: it is not a line of a journal",
		s.save("cr.jsonl", strings.ReplaceAll(good+good, "\n", "\r")): "cr.jsonl:1: there is more after its JSON object",
		s.save("newer.jsonl", `{"v":2,"items":1}`):                    "newer.jsonl:1: the line is in a newer format",
		s.save("watches.csv", "user,item"):                            "watches.csv:1: it is not a line of a journal",
		s.save("cut.jsonl.gz", zipped[:len(zipped)-10]):               "unexpected EOF",
		s.save("plain.jsonl.gz", good):                                "plain.jsonl.gz: gzip: invalid header",
		t.TempDir():                                                   "has no journal files",
		s.dir + "/missing":                                            "no such file",
		os.DevNull:                                                    "must be a file or a folder",
	} {
		var last error
		for _, err := range Read(path) {
			last = err
		}
		if !strings.Contains(fmt.Sprint(last), want) {
			t.Errorf("%s: %v, want %q", path, last, want)
		}
	}
}
