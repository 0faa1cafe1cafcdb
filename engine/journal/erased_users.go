package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
)

// An input's queue still has the messages of an erased user. So a data directory keeps the markers of recent erasures, and its
// daemons skip the messages that the markers erase.
func erasedUsersPath(dataDir string) string { return filepath.Join(dataDir, "erased-users.json") }

// erasedUsersFile is the content of that file.
type erasedUsersFile struct {
	Version int       `json:"version"`
	Markers []*marker `json:"markers"`
}

func readErasedUsers(path string) ([]*marker, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file erasedUsersFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.Version != version {
		return nil, fmt.Errorf("%s has version %d, and this recod reads version %d", path, file.Version, version)
	}
	return file.Markers, nil
}

// NoteErased records in a data directory that some users are erased as of now. users has their ids, by param, and narrowing has
// the params that their messages must also have. It does nothing if there is no such directory.
func NoteErased(ctx context.Context, dataDir string, declared []*plan.Param, users map[string][]string, narrowing map[string]any) error {
	added, err := newMarkers(declared, users, Hashes{Params: narrowing}, maxMessageBytes)
	if err != nil {
		return err
	}
	lock, err := lockFolder(ctx, dataDir)
	if lock == nil {
		return err
	}
	defer lock.Close()
	path := erasedUsersPath(dataDir)
	markers, err := readErasedUsers(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now := time.Now().UTC()
	markers = slices.DeleteFunc(markers, func(m *marker) bool { return now.Sub(m.Until) > limit.ErasedUsersAge })
	for _, m := range added {
		m.Until = now
	}
	text, err := json.Marshal(erasedUsersFile{version, append(markers, added...)})
	if err != nil {
		return err
	}
	draft := path + ".part"
	// A daemon must be able to read what root writes. The data directory keeps the file private.
	if err := errors.Join(os.WriteFile(draft, text, privateMode), os.Chmod(draft, 0o644), syncPath(draft)); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, path), lock.Sync())
}

// ErasedUsers reads what [NoteErased] has recorded. The zero value is ready to use, and is safe for concurrent use.
type ErasedUsers struct {
	mu     sync.Mutex
	read   fs.FileInfo // of the file that the rest is from
	index  *erasures
	latest time.Time // of the markers
}

// Current returns a function that reports whether a message is from before an erasure of its user. It is given the message's
// params, and the time at which the message was sent.
func (u *ErasedUsers) Current(dataDir string, declared []*plan.Param) (func(params map[string]any, sent time.Time) bool, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err := u.refresh(erasedUsersPath(dataDir)); err != nil {
		return nil, err
	}
	index := u.index
	latest := u.latest
	return func(params map[string]any, sent time.Time) bool {
		return !sent.IsZero() && !sent.After(latest) && index.erases(&Line{Logged: sent, Params: asRead(params, declared)})
	}, nil
}

func (u *ErasedUsers) refresh(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		u.read = nil
		u.latest = time.Time{}
		return nil
	}
	if err != nil || os.SameFile(info, u.read) && info.ModTime().Equal(u.read.ModTime()) {
		return err
	}
	markers, err := readErasedUsers(path)
	if err != nil {
		return err
	}
	u.read = info
	u.index = &erasures{}
	for _, m := range markers {
		u.index.add(m)
		if m.Until.After(u.latest) {
			u.latest = m.Until
		}
	}
	return nil
}

// asRead returns a request's params as a reader of its line would get them.
func asRead(params map[string]any, declared []*plan.Param) map[string]any {
	var p parser
	p.json.Reset(string(appendParams(nil, params, declared)))
	p.json.Next()
	return parseObject(&p, p.param)
}
