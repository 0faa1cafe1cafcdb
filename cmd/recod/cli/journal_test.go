package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/recod/recod/engine/journal"
)

func TestTheJournalHasOnlyServedPagesAndCanBeAskedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", "journal: {keep: 1d}\nevents: {share: []}\nmonitors: {up: {scene: home, every: 100ms}}")
	s.expect("query home uid=7", "追剧")
	folder := journal.Folder(s.data)
	if _, err := os.Stat(folder); err == nil {
		t.Error("a query started the journal")
	}
	d := s.serve()
	d.eventually("a monitor's request", func() bool {
		_, _, metrics := d.fetch("GET", d.admin+"/metrics", "")
		return strings.Contains(metrics, `recod_monitor_checks_total{monitor="up"`)
	})
	d.page("home?uid=7&skip=c,x")
	if status, _, text := d.fetch("POST", d.public+"/v1/events/share?uid=7&item=a", ""); status != 204 {
		t.Fatal(text)
	}
	edited := s.edited("never: [history, params.skip]", "never: [history]")
	const want = "1 of 1 page"
	if status, stdout, stderr := s.run("", "bench", "home", "--requests", folder, "--passes", "1"); status != 0 {
		t.Errorf("bench, with the daemon running: %s%s", stdout, stderr)
	}
	s.must(d.process.Process.Signal(syscall.SIGTERM))
	<-d.exited

	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	lines, err := os.ReadFile(files[0])
	s.must(err)
	if len(files) != 1 || strings.Count(string(lines), "\n") != 2 {
		t.Errorf("the files are %v, and the first has %s", files, lines)
	}
	for _, requests := range []string{folder, files[0], "-"} {
		if _, output := s.diff(string(lines), edited, "--requests", requests); !strings.Contains(output, want) || !strings.Contains(output, "pages with c") {
			t.Errorf("diff of %s:\n%s", requests, output)
		}
	}
	if _, output := s.diff(string(lines[:100]), edited); !strings.Contains(output, "not a line of a journal") {
		t.Errorf("diff of a damaged line:\n%s", output)
	}
}

func TestAJournalThatLosesLinesRaisesAnAlarm(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("more.yaml", "journal: {}\nalarms: {every: 100ms, fire_after: 0s}")
	s.must(os.WriteFile(journal.Folder(s.data), nil, 0o600))
	d := s.serve()
	d.eventually("the alarm", func() bool {
		return d.page("home") == "a b c" && strings.Contains(d.printed(), "RecodJournalFailing")
	})
	d.awaitOutput("not a directory")
}
