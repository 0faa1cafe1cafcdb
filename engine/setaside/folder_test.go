package setaside

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/limit"
)

func add(t *testing.T, f *Folder, file, body string) {
	t.Helper()
	if err := f.Add(file, Message{Body: []byte(body)}, 0); err != nil {
		t.Fatal(err)
	}
}

func expectFiles(t *testing.T, f *Folder, want string) {
	t.Helper()
	if got := strings.Join(slices.Sorted(slices.Values(f.Files())), " "); got != want {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

func TestAFullFolderDropsItsOldestFilesUnlessTheyAreSpared(t *testing.T) {
	f := Open(t.TempDir(), "site")
	f.MaxFiles = 3
	for _, file := range []string{"a", "b", "b", "c", "d"} {
		add(t, f, file, "x")
	}
	if err := f.Add("e", Message{}, 3); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	if err := errors.Join(os.Remove(filepath.Join(f.Path, "c")), f.Add("e", Message{}, 3)); err != nil {
		t.Error(err)
	}
	expectFiles(t, f, "b d e")
	f.MaxBytes = 1_000
	add(t, f, "large", strings.Repeat("x", 1_000))
	add(t, f, "z", "x")
	expectFiles(t, f, "z")
}

func TestErasureFindsAnIDHoweverItIsSpelled(t *testing.T) {
	dir := t.TempDir()
	f := Open(dir, "site")
	for i, body := range []string{`{"uid": 77}`, `uid=77&broken`, "\xff 77", `{"u": "zo\u00eb"}`, `{"uid": 177, "item": "v77"}`, `{"u": "zoe"}`} {
		add(t, f, fmt.Sprint(i), body)
	}
	if erased, err := Erase(dir, []string{"77", "zoë"}); erased != 4 || err != nil {
		t.Errorf("%d were erased: %v", erased, err)
	}
	expectFiles(t, f, "4 5")
}

func TestOldMessagesExpireEvenIfTheyWereUpdated(t *testing.T) {
	dir := t.TempDir()
	f := Open(dir, "site")
	add(t, f, "old", "x")
	add(t, f, "new", "x")
	old := time.Now().Add(-limit.SetAsideAge - time.Minute)
	if err := errors.Join(os.Chtimes(filepath.Join(f.Path, "old"), old, old), f.Update("old", Message{Reason: "another"}), Expire(dir)); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, f, "new")
}

// FuzzMessage checks that any body is read back exactly, and that no file's content makes the reader panic.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"version": 1, "message": "<\u2028>"}`))
	f.Add([]byte("\xff\x00"))
	folder := Open(f.TempDir(), "site")
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = decode(body)
		want := Message{Name: "t-0@1", Reason: "why", Time: time.Unix(5, 0).UTC(), Counted: true, Body: append([]byte("."), body...)}
		err := folder.Add("file", want, 0)
		got, readErr := folder.Read("file")
		if err != nil || readErr != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v: %v, %v", got, want, err, readErr)
		}
	})
}
