package embedded

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestConforms(t *testing.T) {
	storetest.Run(t, Kind(), storetest.Open(t, Kind(), ""))
}

func TestOnlyAWriteCreatesTheFile(t *testing.T) {
	env := storetest.Environment(t)
	env.IfMissing = store.CreateOnWrite
	reader := storetest.OpenIn(t, env, Kind(), "")
	writer := storetest.OpenIn(t, env, Kind(), "")
	storetest.Expect(t, reader, "a", "absent")
	for key, err := range reader.Scan(t.Context(), store.Key{}) {
		t.Errorf("a scan of no file gave %q, %v", key, err)
	}
	if files, err := os.ReadDir(env.DataDir); err != nil || len(files) > 0 {
		t.Fatalf("reads left %v, %v", files, err)
	}
	storetest.Write(t, writer, storetest.Put("a", "written"))
	storetest.Expect(t, reader, "a", "written")
	must(t, os.Remove(filepath.Join(env.DataDir, "test.db")))
	eventually(t, func() bool { return strings.Contains(storetest.Get(t.Context(), reader, "a"), "has been removed") })
}
