package embedded

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// inChild runs the test again in a process of its own, since it changes what the whole process may do.
// It reports whether this is that process.
func inChild(t *testing.T) bool {
	const mark = "RECOD_TEST_CHILD"
	if os.Getenv(mark) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), mark+"=1")
	output, err := child.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if strings.Contains(string(output), "--- SKIP") {
		t.Skipf("%s", output)
	}
	return false
}

// storesAtRest returns stores that no process has open, and in which uid_7 is "\x01tu7".
func storesAtRest(t *testing.T, version1 []byte) map[string]string {
	paths := map[string]string{"closed": filepath.Join(t.TempDir(), "store.db"), "version 1": filepath.Join(t.TempDir(), "store.db")}
	must(t, os.WriteFile(paths["version 1"], version1, 0o600))
	s := mustOpen(t, paths["closed"])
	write(t, s, put("uid_7", "\x01tu7"))
	paths["killed"] = killedCopy(t, paths["closed"])
	paths["killed, with no index"] = killedCopy(t, paths["closed"])
	must(t, errors.Join(os.Remove(paths["killed, with no index"]+shmSuffix), s.Close()))
	return paths
}

// expectReadsOnly checks that stores serve and refuse writes while limited, and take writes again afterwards.
func expectReadsOnly(t *testing.T, paths map[string]string, cause string, limit func(path string, on bool)) {
	stores := map[string]*Store{}
	for name, path := range paths {
		t.Log(name)
		limit(path, true)
		s := mustOpen(t, path)
		stores[path] = s
		expect(t, s, "\x01tu7 -", "uid_7", "event")
		expectKeys(t, s, "uid", "uid_7")
		if _, err := s.swap(t.Context(), "event", nil, []byte("x")); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("a write returned %v", err)
		}
		if _, err := (Options{}).Open(path + ".new"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("creating a store returned %v", err)
		}
		limit(path, false)
	}
	for path, s := range stores {
		eventually(t, func() bool {
			swapped, _ := s.swap(t.Context(), "event", nil, []byte("x"))
			return swapped
		})
		must(t, s.Close())
		expectSound(t, path, "\x01tu7 x", "uid_7", "event")
	}
}

func setWritable(t *testing.T, path string, writable bool) {
	mode := os.FileMode(0o500)
	if writable {
		mode = 0o700
	}
	files, err := filepath.Glob(path + "*")
	must(t, err)
	for _, file := range append(files, filepath.Dir(path)) {
		must(t, os.Chmod(file, mode))
	}
}

func TestReadOnlyDataServes(t *testing.T) {
	if !inChild(t) {
		return
	}
	version1, err := os.ReadFile("testdata/version1.db")
	must(t, err)
	const nobody = 65534
	if os.Getuid() == 0 && (syscall.Setuid(nobody) != nil || checkWritable(os.TempDir()) != nil) {
		t.Skip("permissions do not bind root, and there is no other user to be")
	}
	expectReadsOnly(t, storesAtRest(t, version1), "it is read-only", func(path string, on bool) { setWritable(t, path, !on) })

	// A reader that could take no locks must still follow one who may write.
	path := storesAtRest(t, version1)["version 1"]
	setWritable(t, path, false)
	reader := mustOpen(t, path)
	expect(t, reader, "-", "k0")
	setWritable(t, path, true)
	pauseLoad(t, mustOpen(t, path), published)
	expect(t, reader, "new", "k0")
}

func TestAFullDiskServes(t *testing.T) {
	if !inChild(t) {
		return
	}
	version1, err := os.ReadFile("testdata/version1.db")
	must(t, err)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	limit := func(_ string, on bool) {
		size := usual
		if on {
			size.Cur = 100
		}
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &size))
	}
	paths := storesAtRest(t, version1)
	expectReadsOnly(t, paths, "its disk is full", limit)

	s := mustOpen(t, paths["closed"])
	limit("", true)
	err = s.PutAll(t.Context(), pairs("new", nil, manyKeys...))
	if err == nil || !strings.Contains(err.Error(), "its disk is full") {
		t.Errorf("a load returned %v", err)
	}
	expect(t, s, "\x01tu7 -", "uid_7", "k0")
	limit("", false)
	write(t, s, put("k0", "x"))
}
