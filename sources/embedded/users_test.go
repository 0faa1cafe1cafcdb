package embedded

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// kill closes a store and leaves its files in place, as kill -9 does.
func kill(t *testing.T, s *Store) {
	links := t.TempDir()
	files, err := filepath.Glob(s.path + "-*")
	must(t, err)
	for _, file := range files {
		must(t, os.Link(file, filepath.Join(links, filepath.Base(file))))
	}
	contents := killedCopy(t, s.path)
	must(t, s.Close())
	copyFile(t, contents, s.path)
	for _, file := range files {
		must(t, os.Rename(filepath.Join(links, filepath.Base(file)), file))
		copyFile(t, filepath.Join(filepath.Dir(contents), filepath.Base(file)), file)
	}
}

func fileIDOfPath(t *testing.T, path string) fileID {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	return fileIDOf(file)
}

func TestAnEditedCopyIsNotDamagedAfterAKill(t *testing.T) {
	for _, how := range []string{"mv", "rm and cp"} {
		s, path, made := busyStore(t, replacements["an earlier copy"])
		ask(t, path, "PRAGMA wal_checkpoint")
		copyFile(t, path, made)
		ask(t, made, "UPDATE kv SET value = CAST('fix' AS BLOB)") // The stamp and the size stay as they were.
		write(t, s, put("k0", "event"))
		kill(t, s)
		if fileIDOfPath(t, path).birth == 0 {
			t.Skip("the file system does not record when a file was created")
		}
		ways[how](t, made, path)
		expectSound(t, path, "fix fix", "k0", "before")
		if kept, err := filepath.Glob(path + "-wal.kept-*"); len(kept) != 1 {
			t.Errorf("the kept WALs are %v, %v", kept, err)
		}
	}
}

func TestAKilledStoreKeepsItsWAL(t *testing.T) {
	s, path, _ := busyStore(t, replacements["an earlier copy"])
	kill(t, s)
	expectSound(t, path, "old x", "k0", "before")
}

func TestAFileThatIsMovedInWithItsWALKeepsIt(t *testing.T) {
	s, path, _ := busyStore(t, replacements["an earlier copy"])
	saved := killedCopy(t, path)
	kill(t, s)
	must(t, errors.Join(os.Rename(saved, path), os.Rename(saved+walSuffix, path+walSuffix)))
	expectSound(t, path, "old x", "k0", "before")
}

func TestUnexpectedUsersTextLeavesALiveWALAlone(t *testing.T) {
	_, otherPath, _ := busyStore(t, replacements["an earlier copy"])
	others, err := os.ReadFile(otherPath + usersSuffix)
	must(t, err)
	for text, want := range map[string]string{
		"":                  errBusy.Error(),
		"recod users 1\nx":  errBusy.Error(),
		string(others):      errBusy.Error(),
		"recod users 2\n\n": "a newer recod",
	} {
		s, path, _ := busyStore(t, replacements["an earlier copy"])
		must(t, os.WriteFile(path+usersSuffix, []byte(text), 0o600))
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := openFile(ctx, path, false, slog.New(slog.DiscardHandler))
		cancel()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q, opening returned %v", text, err)
		}
		kill(t, s)
		expectSound(t, path, "old x", "k0", "before")
	}
}

func TestALockOnTheFolderIsNoObstacle(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	must(t, err)
	defer dir.Close()
	must(t, tryLock(dir, exclusive))
	path := filepath.Join(dir.Name(), "store.db")
	fill(t, path, "x", "k0")
	expectSound(t, path, "x", "k0")
}
