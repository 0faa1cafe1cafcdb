package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

const topicRules = `
params: {uid: text}
sources:
  history: {type: list, key: "his_{params.uid}", build: history}
  hot: {type: list, key: hot, build: hot}
events: {watch: {prepend: history}}
experiments: {bold: {by: params.uid, arms: {control: 1, new: 1}, goals: {watched: {any: watch}}}}
scenes: {home: {timeout: 1m, recall: [hot, '["x", "y"]'], steps: [{limit: 1, when: experiments.bold == "new"}]}}
`

// output runs a command line that must succeed.
func (s *site) output(line string) string {
	s.t.Helper()
	status, stdout, stderr := s.run("", strings.Fields(line)...)
	if status != 0 {
		s.t.Fatalf("recod %s: status %d\n%s%s", line, status, stdout, stderr)
	}
	return stdout
}

func TestAFleetsJournalIsATopic(t *testing.T) {
	t.Parallel()
	broker := testservers.For(t, testservers.Kafka)
	folder := t.TempDir()
	machine := func() *site { return &site{t: t, rules: folder, data: filepath.Join(t.TempDir(), "data")} }
	one, two, operator, builder := machine(), machine(), machine(), machine()
	one.save("site.yaml", topicRules)
	for _, s := range []*site{one, two, operator} {
		s.load("hot", "item\nv0\n")
	}
	useTopic := func(name string) {
		one.save("journal.yaml", fmt.Sprintf("journal: {kafka: {brokers: %q, topic: %s, tls: {ca: %q}, sasl: {mechanism: PLAIN, username: %s, password: %s}}}",
			broker.SecureAddress, name, broker.CAFile, testservers.KafkaUser, testservers.KafkaPassword))
	}
	lines := 0
	visit := func(d *daemon, from, to int) {
		for user := from; user < to; user++ {
			d.page(fmt.Sprint("home?uid=u", user))
			for _, item := range []int{user % 3, 3 + user%7} {
				if status, _, text := d.fetch("POST", fmt.Sprintf("%s/v1/events/watch?uid=u%d&item=v%d", d.public, user, item), ""); status != http.StatusNoContent {
					t.Fatal(text)
				}
			}
			lines += 3
		}
	}
	awaitLines := func(d *daemon) {
		d.eventually("every line", func() bool {
			_, printed, _ := builder.run("", "journal")
			return strings.Count(printed, "\n") == lines
		})
	}

	one.must(broker.CreateTopic("weekly", 1))
	useTopic("weekly")
	operator.expectFailure("check --connect", 1, "its retention of 7d is shorter than the journal's keep of 90d")

	// The first node begins with files, and moves to the topic in a reload.
	one.save("journal.yaml", "journal: {}")
	first := one.serve()
	visit(first, 0, 20)
	useTopic("recod-journal")
	second := two.serve()
	visit(second, 20, 40)
	first.awaitOutput(`earlier files have been sent to its topic" topic=recod-journal`)
	visit(first, 40, 60)
	awaitLines(first)
	operator.expect("check --connect", "ok:")

	// A node that is killed during an outage loses no event.
	broker.Kill()
	visit(first, 60, 70)
	visit(second, 70, 80)
	one.must(second.process.Process.Signal(syscall.SIGKILL))
	<-second.exited
	for _, line := range []string{"build --journal", "eval --journal", "experiment", "check --connect", "erase uid=nobody"} {
		operator.expectFailure(line, 1, "the journal in the topic recod-journal at "+broker.SecureAddress)
	}
	one.must(broker.Restart())
	second = two.serve()
	awaitLines(second)

	// The topic gives the same results as its lines in a file.
	file := filepath.Join(t.TempDir(), "lines.jsonl")
	one.must(os.WriteFile(file, []byte(builder.output("journal")), 0o600))
	judged := builder.output("experiment --json")
	_, _, shown := first.fetch("GET", first.admin+"/console/api/experiment?name=bold", "")
	if fromFile := builder.output("experiment --json " + file); judged != fromFile || judged != shown {
		t.Errorf("the topic gives\n%s\nthe file gives\n%s\nand the console\n%s", judged, fromFile, shown)
	}
	if got, want := builder.output("eval --json --journal"), builder.output("eval --json --journal "+file); got != want {
		t.Errorf("the topic gives\n%s\nand the file\n%s", got, want)
	}
	if _, err := os.Stat(builder.data); err == nil {
		t.Error("reading the topic made a data directory")
	}
	builder.expect("build --journal", "built hot")
	builder.expect("get history uid=u0", "v3")
	builder.expect("get history uid=u79", "v5")

	report := one.output("erase uid=u30")
	if !regexp.MustCompile(`the topic recod-journal still holds 3 lines, .*: retention ends by about 20\d\d-`).MatchString(report) {
		t.Errorf("the report is:\n%s", report)
	}
	if left := builder.output("journal"); strings.Contains(left, `"u30"`) || strings.Count(left, "\n") != lines-3 {
		t.Errorf("after the erasure, the journal has:\n%s", left)
	}
	_, _, inConsole := first.fetch("GET", first.admin+"/console/api/rules", "")
	_, _, metrics := first.fetch("GET", first.admin+"/metrics", "")
	if strings.Contains(inConsole+metrics+first.printed(), testservers.KafkaPassword) || !strings.Contains(inConsole, "(hidden)") {
		t.Errorf("the console has %s\nand the log %s", inConsole, first.printed())
	}
	if !regexp.MustCompile(`recod_journal_sent_lines_total [1-9]`).MatchString(metrics) {
		t.Error("no line is counted as sent")
	}
}
