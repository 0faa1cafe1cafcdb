package drill

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/recod/recod/engine/journal"
)

// BenchmarkCrashesOfTheJournal fails unless the journal keeps every acknowledged event, and shows no half line.
func BenchmarkCrashesOfTheJournal(b *testing.B) {
	n := journalCrashes(b, *kills)
	fmt.Printf("seed %d: %+v\n", *seed, n)
	if n.EventsAcknowledged == 0 || n.ErasuresKilled == 0 || n.ErasuresAcknowledged == 0 {
		b.Error("the kills came too soon or too late to show anything")
	}
}

func TestTheJournalOutlivesKills(t *testing.T) { t.Logf("%+v", journalCrashes(t, 4)) }

// journalCounts say what the kills hit.
type journalCounts struct {
	DaemonsKilled, TornLines             int
	EventsAcknowledged, EventsInDoubt    int
	ErasuresKilled, ErasuresAcknowledged int
}

// journalSite is a data directory that two daemons share, with a ledger of what its journal must hold.
type journalSite struct {
	*site
	counts *journalCounts

	mu     sync.Mutex
	events map[string]bool // by item, whether it must be there
	erased map[string]bool // the users who must not be there
}

// journalCrashes has two daemons journal events and pages while a user is erased, and kills all three at random moments.
func journalCrashes(t testing.TB, kills int) (n journalCounts) {
	const roundsPerSite = 5
	random := rand.New(rand.NewPCG(*seed, 0))
	moment := func() <-chan time.Time {
		return time.After(time.Duration(random.Int64N(int64(time.Second))))
	}
	var j *journalSite
	for round := 0; n.DaemonsKilled < kills; round++ {
		if round%roundsPerSite == 0 {
			j = newJournalSite(t, &n)
		}
		daemons := []*daemon{j.startDaemon(), j.startDaemon()}
		leaver := fmt.Sprint("leaver-", round, "-")
		for _, d := range daemons {
			<-d.ready
			_, err := j.fetch("GET", d.public, "/v1/recommend/home?uid="+leaver, nil)
			j.must(err)
			_, err = j.fetch("POST", d.public, "/v1/events/share?uid="+leaver, nil)
			j.must(err)
		}
		var all sync.WaitGroup
		for node, d := range daemons {
			for sender := range 2 {
				all.Go(func() { j.send(d, fmt.Sprint(round, ".", node, ".", sender)) })
			}
			ends := moment()
			all.Go(func() {
				<-ends
				d.kill()
			})
		}
		j.erase(leaver, moment())
		all.Wait()
		n.DaemonsKilled += len(daemons)
		j.audit()
		if round%roundsPerSite == roundsPerSite-1 || n.DaemonsKilled >= kills {
			j.auditAfterRestart()
		}
	}
	return n
}

func newJournalSite(t testing.TB, n *journalCounts) *journalSite {
	j := &journalSite{site: newSite(t), counts: n, events: map[string]bool{}, erased: map[string]bool{}}
	j.save("site.yaml", `
params: {uid: text, padding: list}
stores: {local: {size: 4MiB}}
sources: {history: {type: list, key: "his_{params.uid}"}}
events: {share: []}
journal: {keep: 1d}
scenes: {home: {recall: [history], timeout: 1m}}
`)
	return j
}

// send asks for pages and sends events until the daemon has ended. The pages are long lines, which a kill can tear.
func (j *journalSite) send(d *daemon, sender string) {
	long := `{"uid": "stays", "padding": "` + numbered("%01000d", ",", 50) + `"}`
	for i := 0; ; i++ {
		if _, err := j.fetch("POST", d.public, "/v1/recommend/home", strings.NewReader(long)); err != nil {
			return
		}
		item := fmt.Sprint(sender, ".", i)
		_, err := j.fetch("POST", d.public, "/v1/events/share?uid=stays&item="+item, nil)
		j.mu.Lock()
		j.events[item] = err == nil
		if err == nil {
			j.counts.EventsAcknowledged++
		} else {
			j.counts.EventsInDoubt++
		}
		j.mu.Unlock()
	}
}

// erase runs recod erase, and kills it if it is still running when its time ends.
func (j *journalSite) erase(uid string, ends <-chan time.Time) {
	var output strings.Builder
	command := j.command("erase uid=" + uid)
	command.Stderr = &output
	j.must(command.Start())
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	select {
	case <-done:
	case <-ends:
		_ = command.Process.Kill() // which fails only if it has ended
		<-done
	}
	switch state := command.ProcessState; {
	case state.Success():
		j.counts.ErasuresAcknowledged++
		j.erased[uid] = true
	case state.Exited():
		j.Errorf("erase failed: %s", &output)
	default:
		j.counts.ErasuresKilled++
	}
}

// audit checks the journal against the ledger, and checks that each file that other programs read is JSON Lines.
func (j *journalSite) audit() {
	found := map[string]int{}
	for line, err := range journal.Read(j.path("recod-data")) {
		j.must(err)
		if !line.IsPage() && line.Items != nil {
			found[line.Items[0]]++
		}
	}
	for item, acknowledged := range j.events {
		if found[item] > 1 || acknowledged && found[item] == 0 {
			j.Fatalf("seed %d: the event %s is in the journal %d times", *seed, item, found[item])
		}
	}
	for _, path := range j.journalFiles("*") {
		text, err := os.ReadFile(path)
		j.must(err)
		for uid := range j.erased {
			if bytes.Contains(text, []byte(uid)) {
				j.Fatalf("seed %d: %s has the erased user %s", *seed, path, uid)
			}
		}
		for line := range bytes.Lines(text) {
			switch {
			case strings.HasSuffix(path, ".jsonl") && !json.Valid(line):
				j.Fatalf("seed %d: %s has the line %.100s", *seed, path, line)
			case strings.HasSuffix(path, ".open") && !bytes.HasSuffix(line, []byte("\n")):
				j.counts.TornLines++
			}
		}
	}
}

// auditAfterRestart checks that a daemon finishes the files that killed daemons left open.
func (j *journalSite) auditAfterRestart() {
	d := j.startDaemon()
	<-d.ready
	j.must(d.Process.Signal(syscall.SIGTERM))
	<-d.ended
	if open := j.journalFiles("*.open"); open != nil {
		j.Errorf("these files are still open: %v", open)
	}
	j.audit()
	j.must(os.RemoveAll(j.path("recod-data/journal"))) // The long lines of a whole drill would fill a small disk.
}

func (j *journalSite) journalFiles(pattern string) []string {
	paths, err := filepath.Glob(j.path("recod-data/journal/" + pattern))
	j.must(err)
	return paths
}
