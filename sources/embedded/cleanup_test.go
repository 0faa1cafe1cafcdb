package embedded

import (
	"path/filepath"
	"testing"
)

func TestOpeningFinishesAStoppedLoad(t *testing.T) {
	for state, want := range map[string]string{published: "new", staging: "-"} {
		s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
		pauseLoad(t, s, state)
		path := killedCopy(t, s.path)
		must(t, mustOpen(t, path).Close())
		expectTidy(t, path)
		expectSound(t, path, want, "k8999")
	}
}

func TestADaemonFinishesAStoppedLoad(t *testing.T) {
	path, loading, serving := twoStores(t)
	must(t, pauseLoad(t, loading, published).Close())
	must(t, loading.Close())
	eventually(t, func() bool { return ask(t, path, "SELECT * FROM pragma_user_version") == "1" })
	expect(t, serving, "new new", "k0", "k8999")
	expectTidy(t, path)
}

func TestOpeningLeavesARunningLoadAlone(t *testing.T) {
	path, loading, _ := twoStores(t)
	pauseLoad(t, loading, staging)
	must(t, mustOpen(t, path).Close())
	if state := ask(t, path, "SELECT state FROM load"); state != staging {
		t.Errorf("the load's state is %q", state)
	}
}
