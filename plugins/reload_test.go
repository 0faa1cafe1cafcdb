package plugins

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

func keeping(rows ...uint32) guest { return guest{Reply: plugintest.Keeps(rows...)} }

// reload checks that the engine sees a change, and has it load it.
func (s *site) reload() error {
	s.t.Helper()
	if !s.Changed() {
		s.t.Fatal("the change was not seen")
	}
	return s.Reload(s.t.Context())
}

func (s *site) digest() string {
	page, err := s.page("plain", "")
	must(s.t, err)
	return page.Rules
}

func TestAFileIsSwappedUnderLoadAndABrokenOneIsNot(t *testing.T) {
	s := newSite(t).with(keeping(0)).open("wasm: p.wasm, instances: 1", "steps: [plugin: {name: p, on_error: fail}]")
	for range 4 {
		defer meanwhile(func() {
			if got := s.ask(""); !slices.Contains([]string{"a", "b", "c"}, got) {
				t.Errorf("a request gave %q", got)
			}
		})()
	}
	path := filepath.Join(s.dir, "p.wasm")
	for round, breakIt := range []func(){
		func() { must(t, os.WriteFile(path, keeping(0).Bytes()[:100], 0o600)) },
		func() { must(t, os.Remove(path)) },
		func() { s.with(guest{Start: asm(unreachable)}) },
		func() { s.with(guest{Description: "inputs: {new: number}"}) },
	} {
		page, digest := s.ask(""), s.digest()
		breakIt()
		if s.reload() == nil || s.Changed() || s.digest() != digest {
			t.Fatalf("broken file %d was loaded, or is tried again", round)
		}
		s.expect("", page)
		row := uint32(round+1) % 3
		must(t, s.with(keeping(row)).reload())
		s.expect("", string('a'+rune(row)))
		if s.digest() == digest {
			t.Error("the digest has not changed")
		}
	}
}

func TestAPinnedFileChangesOnlyWithItsPin(t *testing.T) {
	pinned := func(g guest) string { return fmt.Sprintf("wasm: p.wasm, sha256: %X", sha256.Sum256(g.Bytes())) }
	s := newSite(t).with(keeping(0)).open(pinned(keeping(0)), justP)
	if s.with(keeping(1)).reload() == nil {
		t.Error("another file was loaded")
	}
	s.expect("", "a")
	s.save("rules.yaml", []byte(rulesOf(pinned(keeping(1)), justP)))
	must(t, s.reload())
	s.expect("", "b")
}

func TestAnEditOfTheRulesLeavesAPluginRunning(t *testing.T) {
	inBothRuntimes(t, func(t *testing.T, puppet string) {
		s := newSite(t).open(puppet, asItsTold)
		s.said("count")
		s.save("rules.yaml", []byte(rulesOf(puppet+", timeout: 20s", "limit: 2, "+asItsTold)))
		must(t, s.reload())
		s.expect("", "a b")
		if s.said("count") != "2" {
			t.Error("the plugin has been started again")
		}
	})
}

func TestRemovingAStepThatIsRestedClearsItsGauge(t *testing.T) {
	s := newSite(t).with(keeping(7)).open("wasm: p.wasm", justP)
	testservers.Eventually(t, "it is rested", func() bool { s.ask(""); return s.metric("breaker_open", "p") == 1 })
	s.save("rules.yaml", []byte(rulesOf("wasm: p.wasm", "steps: []")))
	must(t, s.reload())
	testservers.Eventually(t, "the gauge falls", func() bool { return s.metric("breaker_open", "p") == 0 })
}

func TestTheDiskCacheIsUsedMendedAndBounded(t *testing.T) {
	data := t.TempDir()
	open := func(g guest) *site {
		s := newSite(t).with(g)
		s.data = data
		s.open("wasm: p.wasm, instances: 1", justP).expect("", "b")
		return s
	}
	cached := func() []string {
		files, err := filepath.Glob(filepath.Join(data, "wasm-cache/*/*/*"))
		must(t, err)
		return files
	}
	stat := func() fs.FileInfo {
		info, err := os.Stat(cached()[0])
		must(t, err)
		return info
	}
	open(keeping(1))
	first := stat()
	open(keeping(1))
	if !os.SameFile(first, stat()) || !first.ModTime().Equal(stat().ModTime()) {
		t.Error("the module was compiled again")
	}
	must(t, os.Truncate(cached()[0], first.Size()/2))
	open(keeping(1)).expectLog("compiled without the disk cache")
	open(keeping(1))
	if stat().Size() != first.Size() {
		t.Error("the cache was not mended")
	}
	for i := range 35 {
		open(guest{Description: fmt.Sprint("about: ", i), Reply: plugintest.Keeps(1)})
	}
	if len(cached()) != 32 {
		t.Errorf("the cache has %d modules", len(cached()))
	}
	data = cached()[0] // no directory can be made there
	open(keeping(1)).expectLog("compiled without the disk cache")
}
