package drill

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// ledger is what a store must hold, and what it may.
type ledger struct {
	counts *counts

	mu     sync.Mutex
	events [users]map[string]bool // by item, whether it must be there

	counted countLedger

	loaded  []int // for each key, the number of the latest file that had it, or 0
	file    int   // that is loaded next
	pending bool  // a load of it has begun, and has not been acknowledged
}

func newLedger(keys int, n *counts) *ledger {
	l := &ledger{counts: n, loaded: make([]int, keys), file: 1}
	for user := range l.events {
		l.events[user] = map[string]bool{}
	}
	return l
}

func (l *ledger) noteEvent(user int, item string, acknowledged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events[user][item] = acknowledged
	if acknowledged {
		l.counts.EventsAcknowledged++
	} else {
		l.counts.EventsInDoubt++
	}
}

// listIn returns a key's list in a file. The lengths differ, and are such that a load takes several transactions.
func listIn(file, key int) (ids []string) {
	for i := 0; file > 0 && i < 1+(file+key)%3; i++ {
		ids = append(ids, fmt.Sprintf("%d.%d.%0200d", file, key, i))
	}
	return ids
}

// afterLoad returns what loaded is once the next file is in. Each file leaves out some keys, which must stay.
func (l *ledger) afterLoad() []int {
	after := slices.Clone(l.loaded)
	for key := range after {
		if key%4 != l.file%4 {
			after[key] = l.file
		}
	}
	return after
}

// beginLoad returns the next file, which is the same again if its load came to nothing.
func (l *ledger) beginLoad() io.Reader {
	text := bytes.NewBufferString("key,item\n")
	for key, file := range l.afterLoad() {
		if file == l.file {
			for _, id := range listIn(file, key) {
				fmt.Fprintf(text, "%d,%s\n", key, id)
			}
		}
	}
	l.pending = true
	return text
}

func (l *ledger) commitLoad() { l.loaded, l.file, l.pending = l.afterLoad(), l.file+1, false }

// audit reads a copy of a site's store, so that recovering the store itself is left to the next processes to be killed.
func (l *ledger) audit(t testing.TB, dir string) error {
	copied := t.TempDir()
	defer os.RemoveAll(copied)
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		return err
	}
	path := filepath.Join(copied, database)
	store, err := embedded.Options{}.Open(path)
	if err != nil {
		return err
	}
	defer store.Close()
	histories, historyErr := listsIn(t, store, "his_", users)
	lists, listErr := listsIn(t, store, "cf_", len(l.loaded))
	return errors.Join(historyErr, listErr, checkIntegrity(t, path), l.auditEvents(histories), l.auditCounts(t, store), l.auditLoads(lists))
}

func listsIn(t testing.TB, db *embedded.Store, prefix string, count int) ([][]string, error) {
	cells, err := cellsIn(t, db, value.NewSchema(value.ListType, nil), prefix, count)
	lists := make([][]string, count)
	for i, cell := range cells {
		lists[i] = cell.List().IDs()
	}
	return lists, err
}

// cellsIn reads the keys that are a prefix followed by each number below count.
func cellsIn(t testing.TB, db *embedded.Store, schema *value.Schema, prefix string, count int) ([]*value.Cell, error) {
	keys := make([]store.Key, count)
	for i := range keys {
		keys[i].Name = fmt.Sprint(prefix, i)
	}
	cells := make([]*value.Cell, count)
	for i, result := range store.ReadAll(t.Context(), db, keys...) {
		cells[i] = schema.Absent
		err := result.Err
		if result.Found {
			cells[i], err = native.Decode(schema, result.Bytes)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", keys[i].Name, err)
		}
	}
	return cells, nil
}

func checkIntegrity(t testing.TB, path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	var verdict string
	err = db.QueryRowContext(t.Context(), "PRAGMA integrity_check").Scan(&verdict)
	if err == nil && verdict != "ok" {
		return errors.New(verdict)
	}
	return err
}

func (l *ledger) auditEvents(histories [][]string) error {
	for user, sent := range l.events {
		stored := map[string]bool{}
		for _, item := range histories[user] {
			if _, ok := sent[item]; !ok {
				return fmt.Errorf("the event %s was never sent for user %d", item, user)
			}
			stored[item], sent[item] = true, true // what has been seen once must stay
		}
		for item, needed := range sent {
			if needed && !stored[item] {
				return fmt.Errorf("the event %s is lost", item)
			}
		}
	}
	return nil
}

// auditLoads allows all of a load that was killed, or none of it.
func (l *ledger) auditLoads(lists [][]string) error {
	differences := func(files []int) (n int) {
		for key, file := range files {
			if !slices.Equal(lists[key], listIn(file, key)) {
				n++
			}
		}
		return n
	}
	switch without, with := differences(l.loaded), differences(l.afterLoad()); {
	case l.pending && with == 0:
		l.commitLoad()
	case without > 0:
		return fmt.Errorf("%d keys are not as the acknowledged loads left them, and %d not as one more would", without, with)
	case l.pending:
		l.counts.LoadsKilledAndUndone++
		l.pending = false
	}
	return nil
}
