package embedded

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A WAL that is wrongly taken for foreign would lose acknowledged writes.
func TestAStoresOwnWALIsNeverForeign(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	backup := filepath.Join(t.TempDir(), "backup.db")
	copyFile(t, "testdata/version1.db", path)
	s := mustOpen(t, path)
	must(t, mustOpen(t, backup).PutAll(t.Context(), pairs("restored", nil, manyKeys[:500]...)))
	random := rand.New(rand.NewPCG(1, 0))
	others := []string{
		"PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(restart)", "PRAGMA wal_checkpoint(truncate)", "VACUUM", "ANALYZE",
		"INSERT INTO kv VALUES (randomblob(8), zeroblob(9000))", "DELETE FROM kv WHERE length(value) > 5000",
	}
	for step := range 300 {
		switch choice := random.IntN(len(others) + 4); {
		case choice < len(others):
			ask(t, path, others[choice])
		case choice == len(others):
			copyBySQLite(t, path, backup, restorer.NewRestore)
		default: // The value ends as a stamp does.
			write(t, s, put(manyKeys[step], stampCell+strings.Repeat("1", 2*tokenSize)))
		}
		raw, err := openRaw(path)
		must(t, err)
		foreign, err := (&file{realPath: path, raw: raw}).hasForeignWAL()
		must(t, raw.Close())
		if foreign || err != nil {
			t.Fatalf("after step %d, foreign is %v, %v", step, foreign, err)
		}
	}
	if aside, _ := filepath.Glob(path + walSuffix + ".*"); len(aside) > 0 {
		t.Errorf("%v was set aside", aside)
	}
}

func FuzzIsForeign(f *testing.F) {
	path := filepath.Join(f.TempDir(), "store.db")
	s, err := Options{}.Open(path)
	must(f, err)
	wal, err := os.ReadFile(path + walSuffix)
	must(f, err)
	must(f, s.Close())
	db, err := os.ReadFile(path)
	must(f, err)
	f.Add(wal, db)
	f.Add(wal[:100], db[:50])
	f.Fuzz(func(t *testing.T, wal, db []byte) {
		foreign, err := isForeign(bytes.NewReader(wal), bytes.NewReader(db))
		must(t, err)
		if foreign && len(wal) < walHeaderSize+frameHeaderSize+512 {
			t.Error("a WAL without a whole frame is foreign")
		}
	})
}

const insertRows = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
	INSERT INTO kv SELECT CAST('row' || i AS BLOB), zeroblob(50) FROM n`

// killedWriter returns the files that another program leaves if it is killed after it has run a script.
func killedWriter(t *testing.T, path, script string) string {
	c, err := connect(path, "mode=rwc")
	must(t, err)
	defer c.Close()
	must(t, c.execScript(script))
	return killedCopy(t, path)
}

func TestAWALWithoutStampsIsAppliedOnlyToItsOwnFile(t *testing.T) {
	const create = `PRAGMA journal_mode = wal; CREATE TABLE kv (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
		PRAGMA application_id = 0x52434f44; PRAGMA user_version = 1;`
	starts := map[string]func(path string) (script string){
		"created": func(string) string { return create },
		"version 1": func(path string) string {
			copyFile(t, "testdata/version1.db", path)
			return ""
		},
	}
	for start, prepare := range starts {
		for _, rows := range []int{1, 3000} { // Only the second makes the file grow.
			for _, what := range []string{"another store", "a backup", "nothing"} {
				t.Run(fmt.Sprint(start, " with ", rows, " rows, replaced by ", what), func(t *testing.T) {
					path := filepath.Join(t.TempDir(), "store.db")
					killed := killedWriter(t, path, prepare(path)+fmt.Sprintf(insertRows, rows))
					if what == "nothing" {
						expectSound(t, killed, string(make([]byte, 50)), "row1")
						return
					}
					_, _, made := busyStore(t, replacements[what])
					must(t, os.Rename(made, killed))
					expectSound(t, killed, "new -", "k0", "row1")
				})
			}
		}
	}
}

func TestAStampedFileKeepsWhatAKilledProgramWrote(t *testing.T) {
	for _, rows := range []int{1, 3000} {
		path := filepath.Join(t.TempDir(), "store.db")
		fill(t, path, "x", "k0")
		expectSound(t, killedWriter(t, path, fmt.Sprintf(insertRows, rows)), "x "+string(make([]byte, 50)), "k0", "row1")
	}
}

func TestATornTransactionDoesNotMakeAWALForeign(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	fill(t, path, "x", "k0")
	killed := killedWriter(t, path, "UPDATE kv SET value = CAST('y' AS BLOB); PRAGMA user_version = 1")
	wal, err := os.ReadFile(killed + walSuffix)
	must(t, err)
	clear(wal[len(wal)-4096:]) // The last frame is page 1, whose data a power cut has lost.
	must(t, os.WriteFile(killed+walSuffix, wal, 0o600))
	expectSound(t, killed, "y", "k0")
}

func TestAnEditedBackupIsNotDamagedByAStaleWAL(t *testing.T) {
	for _, size := range []int{1, 20_000} { // Only the second makes the file grow.
		path, made := filepath.Join(t.TempDir(), "store.db"), filepath.Join(t.TempDir(), "made.db")
		fill(t, path, "x", "k0")
		s := mustOpen(t, path)
		write(t, s, put("before", "x"))
		copyBySQLite(t, path, made, restorer.NewBackup)
		ask(t, made, fmt.Sprintf(insertRows, 3000))
		write(t, s, put("event", strings.Repeat("x", size)))
		killed := killedCopy(t, path)
		copyFile(t, made, killed)
		expectSound(t, killed, string(make([]byte, 50))+" -", "row3000", "event")
	}
}
