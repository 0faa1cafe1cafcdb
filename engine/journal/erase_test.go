package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine/served"
)

func (s *site) erase(groups ...params) Erased {
	s.Helper()
	erased, err := Erase(s.Context(), s.dir, declared, Hashes{}, groups...)
	s.must(err)
	return erased
}

func TestEraseRemovesOnlyTheLinesThatMatch(t *testing.T) {
	var text string
	for i, given := range []params{
		{"uid": "7"}, {"uid": "7", "site": "kids"}, {"uid": "77", "site": "kids"}, {"seconds": 7}, {"skip": "7,8"}, {"uid": `"é\`}, {},
	} {
		text += encoded(i, &Line{Event: "watch", Params: given, Items: []string{fmt.Sprint(i)}, PageID: "7"})
	}
	for _, c := range []struct {
		groups []params
		left   string
	}{
		{[]params{{"uid": 7}}, "2 3 4 5 6"},
		{[]params{{"uid": "7", "site": "kids"}}, "0 2 3 4 5 6"},
		{[]params{{"uid": "7", "site": "main"}}, "1 2 3 4 5 6"},
		{[]params{{"uid": "77"}, {"seconds": "7.0"}}, "0 1 4 5 6"},
		{[]params{{"skip": "8"}}, "0 1 2 3 5 6"},
		{[]params{{"uid": `"é\`}}, "0 1 2 3 4 6"},
		{[]params{{"uid": "nobody"}}, "0 1 2 3 4 5 6"},
	} {
		for name, content := range map[string]string{finishedName(1): text, openName(1): text, "node/a.jsonl.gz": compressed(text)} {
			s := newSite(t)
			s.save(name, content)
			erased := s.erase(c.groups...)
			if left := s.items(); left != c.left || erased.Lines != 7-len(strings.Fields(left)) {
				t.Errorf("erasing %v from %s leaves %q, and reports %+v", c.groups, name, left, erased)
			}
		}
	}
}

func TestEraseRefusesParamsThatNameNoUser(t *testing.T) {
	s := newSite(t)
	s.save(finishedName(1), encoded(0, page("7", "a")))
	for want, group := range map[string]params{
		"no params": {}, "uid is empty": {"uid": ""}, `unknown param "user"`: {"user": "7"}, "not a number": {"seconds": "x"},
	} {
		if _, err := Erase(t.Context(), s.dir, declared, Hashes{}, group); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", group, err)
		}
	}
	s.expect("a")
}

func TestEraseFindsTheUserInWhatCrashesLeave(t *testing.T) {
	s := newSite(t)
	theirs := encoded(0, page("forget-me", "a"))
	kept := encoded(1, page("other", "b"))
	half := theirs[:len(theirs)-20]
	s.save(openName(1), kept+half)
	s.save(finishedName(2), half+"\n"+kept)
	s.save("_"+finishedName(2)+copySuffix, theirs)
	s.save("_"+finishedName(3)+copySuffix, theirs)
	s.erase(params{"uid": "forget-me"})
	s.expect("b b")
	for _, path := range s.files("*") {
		if s.text(path) != kept {
			t.Errorf("%s has %s", path, s.text(path))
		}
	}
}

func TestEraseKeepsOtherJSONThatOnlyMentionsTheID(t *testing.T) {
	s := newSite(t)
	const other = `{"scene":"home","params":{"uid":"77"}}` + "\n"
	path := s.save("export.jsonl", `{"scene":"home","params":{"uid":"7"}}`+"\n"+other)
	s.erase(params{"uid": "7"})
	if s.text(path) != other {
		t.Errorf("the file has %s", s.text(path))
	}
}

func TestEraseReportsAFileThatItCannotChange(t *testing.T) {
	s := newSite(t)
	newer := s.save(finishedName(1), `{"v":2,"user":"7"}`+"\n")
	large := s.save(finishedName(2), encoded(0, page("7", "a"))+encoded(0, page("8", strings.Repeat("b", 2<<20))))
	small := s.save(finishedName(3), encoded(0, page("7", "c")))
	before := s.text(newer) + s.text(large)
	lift := limitFileSize(s, 1<<20)
	erased, err := Erase(t.Context(), s.dir, declared, Hashes{}, params{"uid": "7"})
	lift()
	if message := fmt.Sprint(err); !strings.Contains(message, newer+": the line is in a newer") || !strings.Contains(message, "file too large") {
		t.Error(err)
	}
	if erased.Lines != 1 || s.text(newer)+s.text(large) != before || s.text(small) != "" || len(s.files("*")) != 3 {
		t.Errorf("it reports %+v, and leaves %v", erased, s.files("*"))
	}
}

func TestEraseReportsAWriterThatDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		frozen, err := os.Open(s.save(openName(1), encoded(0, page("7", "a"))))
		s.must(err)
		s.must(tryLock(frozen))
		if _, err := Erase(t.Context(), s.dir, declared, Hashes{}, params{"uid": "7"}); !strings.Contains(fmt.Sprint(err), "does not answer") {
			t.Error(err)
		}
		s.must(frozen.Close())
		if erased := s.erase(params{"uid": "7"}); erased.Lines != 1 {
			t.Errorf("once the writer has died, erasure reports %+v", erased)
		}
	})
}

// Each round erases a user whose lines are still queued, while other users' lines keep coming.
func TestEraseReachesLiveWriters(t *testing.T) {
	const rounds, nodes = 4, 2
	s := newSite(t)
	servedPath := filepath.Join(t.TempDir(), "served.jsonl")
	var journals [nodes]*Journal
	var logs [nodes]*ServedLog
	var others [nodes]int
	serve := func(node int, uid string) {
		journals[node].AddPage(page(uid, "a"))
		logs[node].Add(served.Line{Scene: "home", Params: params{"uid": uid}})
	}
	stop := make(chan struct{})
	var all sync.WaitGroup
	for node := range nodes {
		journals[node] = s.open(0)
		logs[node] = s.openServedLog(servedPath)
		all.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(time.Millisecond):
					serve(node, "other")
					others[node]++
				}
			}
		})
	}
	for round := range rounds {
		uid := fmt.Sprint("forget-", round)
		for node := range nodes {
			serve(node, uid)
		}
		erased, err := Erase(t.Context(), s.dir, declared, Hashes{}, params{"uid": uid})
		if err != nil || erased.Lines != nodes || erased.ServedLogs[servedPath] != nodes {
			t.Errorf("round %d reports %+v, %v", round, erased, err)
		}
	}
	close(stop)
	all.Wait()
	for node := range nodes {
		journals[node].Close()
		s.must(logs[node].Close())
	}
	want := others[0] + others[1]
	if inJournal, inLog := len(strings.Fields(s.items())), strings.Count(s.text(servedPath), "\n"); inJournal != want || inLog != want {
		t.Errorf("of %d other lines, the journal has %d and the served log has %d", want, inJournal, inLog)
	}
}

func TestEraseFindsTheServedLogsOfStoppedDaemons(t *testing.T) {
	s := newSite(t)
	folder := t.TempDir()
	file, link, moved := filepath.Join(folder, "file"), filepath.Join(folder, "link"), filepath.Join(folder, "moved")
	s.must(os.WriteFile(file, []byte(`{"v":1,"scene":"home","params":{"uid":"7`), 0o640))
	s.must(os.Symlink("file", link))
	for _, path := range []string{link, link, moved, os.DevNull} {
		log := s.openServedLog(path)
		log.Add(served.Line{Scene: "home", Params: params{"uid": json.Number("7.0")}})
		log.Add(served.Line{Scene: "home", Params: params{"uid": "77"}})
		s.must(log.Close())
	}
	s.must(os.Rename(moved, moved+".1"))
	want := Erased{ServedLogs: map[string]int{link: 3}, Unreachable: []string{os.DevNull, moved}}
	if got := s.erase(params{"uid": "7"}); !reflect.DeepEqual(got, want) {
		t.Errorf("it reports %+v", got)
	}
	info, err := os.Stat(file)
	s.must(err)
	if text := s.text(file); strings.Count(text, "\n") != 2 || strings.Count(text, `"77"`) != 2 || info.Mode().Perm() != 0o640 {
		t.Errorf("the file has the mode %v, and %s", info.Mode(), text)
	}
	if notes, _ := os.ReadDir(notesFolder(s.dir)); len(notes) != 3 {
		t.Errorf("three logs have the notes %v", notes)
	}
}
