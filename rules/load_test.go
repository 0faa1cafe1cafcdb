package rules_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
)

func mustLoad(t *testing.T, texts ...string) *plan.Plan {
	t.Helper()
	p, _, err := load(texts...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := "params:\n  region: {type: text, default: 华东}\n  code: {type: text, default: 007}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, "\ufeff" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n# nothing\n---\n" + clean} {
		if params := mustLoad(t, text, "").Params; params[0].Default.Text != "华东" || params[1].Default.Text != "007" {
			t.Errorf("%q gives %+v and %+v", text, params[0], params[1])
		}
	}
}

func TestTheEnvironmentIsTextAndCountsInTheDigest(t *testing.T) {
	text := source(`{type: list, key: "${RECOD_PREFIX}$${{x}}", stale: "${RECOD_STALE:-7d}"}`)
	t.Setenv("RECOD_PREFIX", "a: [b] #")
	first := mustLoad(t, text)
	if s := first.Sources[0]; s.Key.Key("") != "a: [b] #${x}" || s.Stale != 7*24*time.Hour {
		t.Errorf("the key is %q, and stale is %v", s.Key.Key(""), s.Stale)
	}
	t.Setenv("RECOD_STALE", "1h")
	if second := mustLoad(t, text); second.Digest == first.Digest || second.Digest != mustLoad(t, text).Digest {
		t.Errorf("the digests are %s and %s", first.Digest, second.Digest)
	}
}

func TestRead(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int{
		"b.yml": 1, "a.yaml": 4 << 20, ".hidden.yaml": 1, "a.yaml~": 1, "notes.txt": 1, "sub.yaml/c.yaml": 1, "big/d.yaml": 4<<20 + 1,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, make([]byte, size), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := rules.Read(dir, filepath.Join(dir, "b.yml"), filepath.Join(dir, "notes.txt"))
	var names []string
	for _, f := range files {
		names = append(names, filepath.Base(f.Path))
	}
	if want := []string{"a.yaml", "b.yml", "notes.txt"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("read %v, %v; want %v", names, err, want)
	}
	for path, want := range map[string]string{filepath.Join(dir, "big"): "limit of 4 MiB", t.TempDir(): "no *.yaml"} {
		if _, err := rules.Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
