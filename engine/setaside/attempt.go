package setaside

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// attemptFile holds the Attempt that is under way. It has nothing of the messages but their files' names.
const attemptFile = ".attempt"

// Attempt is some messages that are tried again together. The counters' receipts have moved past the messages' own offsets,
// so they make a stream of their own, in which each message's offset is its index in Files.
//
// An attempt is on disk until it ends. So one that is interrupted can be made again, and counts no message twice.
type Attempt struct {
	Version int      `json:"version"`
	Stream  uint64   `json:"stream,string"`
	Files   []string `json:"files"`
}

// Begin records an attempt at some files. The caller holds the folder's lock.
func (f *Folder) Begin(files []string) (Attempt, error) {
	a := Attempt{Version: version, Stream: rand.Uint64(), Files: files}
	return a, errors.Join(write(filepath.Join(f.Path, attemptFile), a), syncFolder(f.Path))
}

// Unfinished returns the attempt that has begun and not ended. It has no Files if there is none.
func (f *Folder) Unfinished() (Attempt, error) {
	data, err := os.ReadFile(filepath.Join(f.Path, attemptFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Attempt{}, err
	}
	var a Attempt
	_ = json.Unmarshal(data, &a) // A file that is cut short gives no version, and its attempt has stored nothing.
	if a.Version != version {
		return Attempt{}, nil
	}
	return a, nil
}

// End forgets the attempt, once its changes to the files are durable.
func (f *Folder) End() error {
	if err := syncFolder(f.Path); err != nil {
		return err
	}
	return f.Remove(attemptFile)
}
