package drill

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	seed  = flag.Uint64("seed", 1, "decides the moments of the kills")
	kills = flag.Int("kills", 100, "how often the daemon and load are each killed")
)

// BenchmarkCrashes fails unless the embedded store keeps every acknowledged write.
func BenchmarkCrashes(b *testing.B) {
	n := crashes(b, *kills, 10_000)
	fmt.Printf("seed %d: %+v\n", *seed, n)
	if n.OldestLostCount > time.Second {
		b.Error("a kill lost more than the last second's counts")
	}
	if n.EventsAcknowledged == 0 || n.CountsStored == 0 || n.LoadsAcknowledged == 0 || n.LoadsKilledAndUndone == 0 {
		b.Error("the kills came too soon or too late to show anything")
	}
}

func TestAcknowledgedWritesOutliveKills(t *testing.T) { t.Logf("%+v", crashes(t, 4, 4_000)) }

func TestTheLedgerNoticesWhatIsLost(t *testing.T) {
	c := newCrashSite(t, 100, &counts{})
	d := c.startDaemon()
	<-d.ready
	empty, err := os.ReadFile(c.path(database))
	c.must(err)
	c.load(nil)
	_, err = c.fetch("POST", d.public, "/v1/events/watch?uid=0&item=a", nil)
	c.must(err)
	c.ledger.noteEvent(0, "a", true)
	d.kill()
	c.must(c.ledger.audit(t, c.dir))
	c.must(os.Remove(c.path(database + "-wal")))
	c.save(database, string(empty))
	if err := c.ledger.audit(t, c.dir); err == nil || !strings.Contains(err.Error(), "the event a is lost") || !strings.Contains(err.Error(), "the acknowledged loads") {
		t.Errorf("with the store as it was before: %v", err)
	}
}

func TestEventsAreStoredAllThroughALoad(t *testing.T) {
	c := newCrashSite(t, 10_000, &counts{})
	d := c.startDaemon()
	<-d.ready
	db, err := sql.Open("sqlite", "file:"+c.path(database)+"?_pragma=busy_timeout(10000)")
	c.must(err)
	defer db.Close()
	amid := map[string]int{} // the events that were stored in each state of a load
	for try := 0; amid["staging"] == 0 || amid["published"] == 0; try++ {
		if try == 20 {
			t.Fatalf("no event got in while a load was under way: %v", amid)
		}
		ended := make(chan bool, 1)
		go func() { ended <- c.load(nil) }()
		for i := 0; len(ended) == 0; i++ {
			item := fmt.Sprint(try, ".", i)
			before := loadState(t, db)
			_, err := c.fetch("POST", d.public, "/v1/events/watch?uid=0&item="+item, nil)
			c.ledger.noteEvent(0, item, err == nil)
			if err != nil {
				t.Error(err)
			} else if loadState(t, db) == before {
				amid[before]++
			}
		}
		<-ended
	}
	c.must(db.Close())
	d.kill()
	c.must(c.ledger.audit(t, c.dir))
}

func loadState(t *testing.T, db *sql.DB) (state string) {
	if err := db.QueryRowContext(t.Context(), "SELECT coalesce(max(state), '') FROM load").Scan(&state); err != nil {
		t.Error(err)
	}
	return state
}

// counts say what the kills hit.
type counts struct {
	DaemonsKilled, DaemonsKilledStarting, DaemonsKilledWriting int
	EventsAcknowledged, EventsInDoubt                          int

	CountsStored, CountsLost int           // of the acknowledged events
	OldestLostCount          time.Duration // at the kill

	LoadsKilled, LoadsKilledWriting, LoadsKilledAndUndone int
	LoadsAcknowledged                                     int
}

// crashes has a daemon take events while one load follows another, and kills each at a moment of its own.
func crashes(t testing.TB, kills, keys int) (n counts) {
	const roundsPerStore = 10 // so that some kills hit the making of one
	random := rand.New(rand.NewPCG(*seed, 0))
	trial, began := newCrashSite(t, keys, &counts{}), time.Now()
	trial.load(nil)
	// The span suits this machine's loads, and gives the daemon time to write its counts.
	span := max(3*time.Since(began), 1500*time.Millisecond)
	moment := func() <-chan time.Time { return time.After(time.Duration(random.Float64() * float64(span))) }
	var c *crashSite
	for round := 0; min(n.DaemonsKilled, n.LoadsKilled) < kills; round++ { // a load may end just before its kill
		if round%roundsPerStore == 0 {
			c = newCrashSite(t, keys, &n)
		}
		if round%roundsPerStore == 2 { // so that kills also hit a file whose keys expire, and the change to that format
			c.save("site.yaml", strings.Replace(crashRules, "half_life:", "expires: 1d, half_life:", 1))
		}
		d, daemonEnds, loadEnds := c.startDaemon(), moment(), moment()
		var all sync.WaitGroup
		for sender := range senders {
			all.Go(func() { c.sendEvents(d, fmt.Sprint(round, ".", sender)) })
		}
		all.Go(func() {
			<-daemonEnds
			c.killDaemon(d)
		})
		for c.load(loadEnds) {
		}
		all.Wait()
		if err := c.ledger.audit(t, c.dir); err != nil || t.Failed() {
			t.Fatalf("round %d of seed %d: %v", round+1, *seed, err)
		}
	}
	return n
}

const users, senders = 3, 4

const crashRules = `
params: {uid: text}
stores: {local: {size: 4MiB}}
sources:
  history: {type: list, key: "his_{params.uid}"}
  personal: {type: list, key: "cf_{params.uid}"}
  counts: {type: list, key: "counts_{params.uid}", half_life: forever, keep: 50000}
events: {watch: [{prepend: history, keep: 100000}, add: counts]}
scenes: {home: {recall: [personal]}}
`

type crashSite struct {
	*site
	ledger *ledger
}

func newCrashSite(t testing.TB, keys int, n *counts) *crashSite {
	c := &crashSite{newSite(t), newLedger(keys, n)}
	c.save("site.yaml", crashRules)
	return c
}

// sendEvents goes on until the daemon has ended. The senders share the users, so their swaps collide.
func (c *crashSite) sendEvents(d *daemon, sender string) {
	<-d.ready
	for i := 0; d.public != ""; i++ {
		user, item := i%users, fmt.Sprint(sender, ".", i)
		_, err := c.fetch("POST", d.public, fmt.Sprintf("/v1/events/watch?uid=%d&item=%s", user, item), nil)
		c.ledger.noteEvent(user, item, err == nil)
		if err == nil {
			c.ledger.counted.note(sender, user, item)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "503") {
			return
		}
	}
}

func (c *crashSite) killDaemon(d *daemon) {
	n := c.ledger.counts
	n.DaemonsKilledWriting += writeLocksOf(d.Process.Pid)
	c.ledger.counted.killedAt = time.Now()
	d.kill()
	if d.ProcessState.Exited() {
		c.Errorf("the daemon ended by itself:\n%s", &d.log)
		return
	}
	n.DaemonsKilled++
	if d.public == "" {
		n.DaemonsKilledStarting++
	}
}

// load loads the next file, and reports whether that ended before it was time to kill it.
func (c *crashSite) load(ends <-chan time.Time) (finished bool) {
	var output strings.Builder
	command, done, n := c.command("load personal -"), make(chan struct{}), c.ledger.counts
	command.Stdin, command.Stderr = c.ledger.beginLoad(), &output
	c.must(command.Start())
	go func() {
		defer close(done)
		_ = command.Wait() // which ProcessState tells of
	}()
	select {
	case <-done:
		finished = true
	case <-ends:
		n.LoadsKilledWriting += writeLocksOf(command.Process.Pid)
		_ = command.Process.Kill() // which fails only if it has ended
		<-done
	}
	switch state := command.ProcessState; {
	case state.Success():
		n.LoadsAcknowledged++
		c.ledger.commitLoad()
	case state.Exited():
		c.Errorf("load failed: %s", &output)
		return false
	default:
		n.LoadsKilled++
	}
	return finished
}

// writeLocksOf is 1 if a process is in a transaction, which in SQLite locks byte 120 of a file. Only Linux tells.
func writeLocksOf(pid int) int {
	locks, _ := os.ReadFile("/proc/locks")
	return len(regexp.MustCompile(fmt.Sprintf(`WRITE %d \S+ 120 `, pid)).FindAll(locks, 1))
}
