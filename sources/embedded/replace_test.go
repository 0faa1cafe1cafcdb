package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"
)

type restorer interface {
	NewBackup(string) (*sqlite.Backup, error)
	NewRestore(string) (*sqlite.Backup, error)
}

// copyBySQLite does what .backup or .restore does in the sqlite3 shell.
func copyBySQLite(t *testing.T, path, other string, begin func(restorer, string) (*sqlite.Backup, error)) {
	t.Helper()
	c, err := connect(path, "mode=rw&_pragma=busy_timeout(20000)")
	must(t, err)
	defer c.Close()
	must(t, c.conn.Raw(func(driver any) error {
		copying, err := begin(driver.(restorer), other)
		if err != nil {
			return err
		}
		_, err = copying.Step(-1)
		return errors.Join(err, copying.Finish())
	}))
}

func fill(t *testing.T, path, data string, keys ...string) {
	s := mustOpen(t, path)
	must(t, errors.Join(s.PutAll(t.Context(), pairs(data, nil, keys...)), s.Close()))
}

// replacements each make a file, in which k0 is "new", from the closed store at path.
var replacements = map[string]func(t *testing.T, path, made string){
	"another store": func(t *testing.T, _, made string) { fill(t, made, "new", manyKeys[:2000]...) },
	"version 1": func(t *testing.T, _, made string) {
		copyFile(t, "testdata/version1.db", made)
		ask(t, made, "INSERT INTO kv VALUES (CAST('k0' AS BLOB), CAST('new' AS BLOB))")
	},
	"an earlier copy": func(t *testing.T, path, made string) { copyFile(t, path, made) },
	"a copy that was loaded": func(t *testing.T, path, made string) {
		copyFile(t, path, made)
		fill(t, made, "new", manyKeys[:2000]...)
	},
	"a backup":        func(t *testing.T, path, made string) { copyBySQLite(t, path, made, restorer.NewBackup) },
	"a vacuumed copy": func(t *testing.T, path, made string) { ask(t, path, "VACUUM INTO '"+made+"'") },
}

var ways = map[string]func(t *testing.T, from, to string){
	"mv": func(t *testing.T, from, to string) { must(t, os.Rename(from, to)) },
	"cp": copyFile,
	"rm and cp": func(t *testing.T, from, to string) {
		must(t, os.Remove(to))
		copyFile(t, from, to)
	},
}

// busyStore returns a store with a write in its WAL, and a file that is to replace it.
func busyStore(t *testing.T, makeReplacement func(t *testing.T, path, made string)) (s *Store, path, made string) {
	path = filepath.Join(t.TempDir(), "store.db")
	made = filepath.Join(t.TempDir(), "made.db")
	fill(t, path, "new", manyKeys[:500]...)
	makeReplacement(t, path, made)
	s = mustOpen(t, path)
	must(t, s.PutAll(t.Context(), pairs("old", nil, manyKeys[:1000]...)))
	write(t, s, put("before", "x"))
	return s, path, made
}

// killedCopy returns the path of a copy of a store's files, as a kill would leave them.
func killedCopy(t *testing.T, path string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(path))))
	return filepath.Join(dir, filepath.Base(path))
}

func expectSound(t *testing.T, path, want string, keys ...string) {
	t.Helper()
	s := mustOpen(t, path)
	expect(t, s, want, keys...)
	must(t, s.Close())
	if verdict := ask(t, path, "SELECT * FROM pragma_integrity_check"); verdict != "ok" {
		t.Error(verdict)
	}
}

func TestAReplacedFileIsNotDamaged(t *testing.T) {
	for what, makeReplacement := range replacements {
		for how, replace := range ways {
			t.Run(what+" by "+how, func(t *testing.T) {
				s, path, made := busyStore(t, makeReplacement)
				spare := made + "2"
				copyFile(t, made, spare)

				killed := killedCopy(t, path)
				replace(t, spare, killed)
				expectSound(t, killed, "new -", "k0", "before")

				replace(t, made, path)
				eventually(t, func() bool { // It may have met the file half copied.
					swapped, _ := s.swap(t.Context(), "after", nil, []byte("x"))
					return swapped
				})
				expect(t, s, "new - x", "k0", "before", "after")
				must(t, s.Close())
				expectSound(t, path, "new - x", "k0", "before", "after")
			})
		}
	}
}

func TestACopyFromBeforeTheLatestCheckpointIsNoticed(t *testing.T) {
	s, path, made := busyStore(t, replacements["an earlier copy"])
	copyFile(t, path, made)
	ask(t, path, "PRAGMA wal_checkpoint")
	must(t, s.current.Load().file.inspect())
	stalled := s.current.Load().file
	stalled.mu.Lock()
	copyFile(t, made, path)
	must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0))) // as cp -p does
	stalled.mu.Unlock()
	if err := stalled.inspect(); !errors.Is(err, errOverwritten) {
		t.Errorf("the file is given up for %v", err)
	}
	write(t, s, put("after", "x"))
	expectSound(t, path, "old - x", "k0", "before", "after")
}

func TestAFolderThatWasCopiedWholeKeepsItsWAL(t *testing.T) {
	_, path, _ := busyStore(t, replacements["an earlier copy"])
	expectSound(t, killedCopy(t, path), "old x", "k0", "before")
}

func TestClosingDoesNotDamageTheNewFile(t *testing.T) {
	for _, replace := range ways {
		s, path, made := busyStore(t, replacements["another store"])
		replace(t, made, path)
		must(t, s.Close())
		if got := ask(t, path, "SELECT count(*) || ' ' || (SELECT * FROM pragma_integrity_check) FROM kv"); got != "2000 ok" {
			t.Errorf("another program finds %s", got)
		}
	}
}

func TestACommandOpensTheNewFileBeforeTheDaemonNotices(t *testing.T) {
	daemon, path, made := busyStore(t, replacements["a backup"])
	copyBySQLite(t, path, made, restorer.NewBackup) // It is so recent that the stamps do not rule it out.
	write(t, daemon, put("since", "x"))
	stalled := daemon.current.Load().file
	stalled.mu.Lock()
	must(t, os.Rename(made, path))
	fill(t, path, "loaded", "k1")
	command := mustOpen(t, path)
	write(t, command, put("k2", "written"))
	stalled.mu.Unlock()

	write(t, daemon, put("after", "x"))
	expectSound(t, path, "old loaded written x - x", "k0", "k1", "k2", "before", "since", "after")
}

func TestARemovedStoreFailsUntilItIsBack(t *testing.T) {
	s, path, _ := busyStore(t, replacements["an earlier copy"])
	fails := func(cause string) {
		t.Helper()
		eventually(t, func() bool {
			swapped, err := s.swap(t.Context(), "event", nil, []byte("x"))
			if swapped || err == nil {
				t.Fatal("a write was acknowledged")
			}
			return strings.Contains(err.Error(), cause)
		})
		if r := s.get(t.Context(), "blocked")[0]; r.Err == nil {
			t.Errorf("a read gave %+v", r)
		}
	}
	must(t, os.Rename(filepath.Dir(path), filepath.Join(t.TempDir(), "gone")))
	fails("has been removed")
	must(t, errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))
	fails("is empty")
	fill(t, path, "new", "blocked")
	eventually(t, func() bool { return s.get(t.Context(), "blocked")[0].Found })
	write(t, s, put("event", "x"))
	expectSound(t, path, "x -", "event", "before")
}

func TestAFileThatIsMovedAwayKeepsItsLatestWrites(t *testing.T) {
	s, path, _ := busyStore(t, replacements["an earlier copy"])
	must(t, os.Rename(path, path+".kept"))
	eventually(t, func() bool { return s.current.Load().err != nil })
	expectSound(t, path+".kept", "old x", "k0", "before")
}

func TestRemovingTheWALLosesNothing(t *testing.T) {
	s, path, _ := busyStore(t, replacements["an earlier copy"])
	must(t, os.Remove(path+walSuffix))
	write(t, s, put("after", "x"))
	expectSound(t, killedCopy(t, path), "x x", "before", "after")
}

func TestASwappedLinkIsFollowed(t *testing.T) {
	dir := t.TempDir()
	link, blue, green := filepath.Join(dir, "link.db"), filepath.Join(dir, "blue.db"), filepath.Join(dir, "green.db")
	fill(t, blue, "blue", "k0")
	fill(t, green, "green", "k0")
	must(t, os.Symlink(blue, link))
	s := mustOpen(t, link)
	write(t, s, put("before", "x"))
	must(t, errors.Join(os.Symlink(green, link+"2"), os.Rename(link+"2", link)))
	write(t, s, put("after", "x"))
	expectSound(t, blue, "blue x -", "k0", "before", "after")
	expectSound(t, green, "green - x", "k0", "before", "after")
}

func TestAWriteIsNotAcknowledgedIfTheFileGoesDuringIt(t *testing.T) {
	s, path, made := busyStore(t, replacements["another store"])
	if err := s.write(t.Context(), func(*conn) error { return os.Rename(made, path) }); !errors.Is(err, errMoved) {
		t.Errorf("the write returned %v", err)
	}
}

func TestALoadGoesWholeIntoTheFileThatReplacedItsOwn(t *testing.T) {
	s, path, made := busyStore(t, replacements["another store"])
	must(t, s.PutAll(t.Context(), pairs("loaded", func() error { return unlessMissing(os.Rename(made, path)) }, manyKeys...)))
	expectSound(t, path, "loaded loaded -", "k0", "k8999", "before")
}

func TestAClosedStoreIsOneFile(t *testing.T) {
	dir := t.TempDir()
	fill(t, filepath.Join(dir, "store.db"), "x", manyKeys...)
	if files, err := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory has %v, %v", files, err)
	}
}

func TestARestoredBackupOfVersion1IsGivenItsTables(t *testing.T) {
	for _, writeFirst := range []bool{false, true} {
		s, path, made := busyStore(t, replacements["version 1"])
		copyBySQLite(t, path, made, restorer.NewRestore)
		if !writeFirst {
			expect(t, s, "new -", "k0", "before")
		}
		write(t, s, put("after", "x"))
		expect(t, s, "new - x", "k0", "before", "after")
	}
}
