package embedded

import (
	"bytes"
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
	must(t, mustOpen(t, backup).Load(t.Context(), pairs("restored", nil, manyKeys[:500]...)))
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
		foreign, err := (&file{real: path, raw: raw}).hasForeignWAL()
		must(t, raw.Close())
		if foreign || err != nil {
			t.Fatalf("after step %d, foreign is %v, %v", step, foreign, err)
		}
	}
	if _, err := os.Stat(path + setAsideSuffix); err == nil {
		t.Error("a WAL was set aside")
	}
}

func FuzzIsForeign(f *testing.F) {
	path := filepath.Join(f.TempDir(), "store.db")
	s, err := Open(path)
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
