package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// note tells erasure where a served log is. Each daemon that writes a served log holds a lock on a note of its own. The
// note stays after the daemon stops, as the log does.
type note struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
}

func notesFolder(dataDir string) string { return filepath.Join(dataDir, "served-logs") }

// noteServedLog writes and locks a note of a path. It removes the notes of that path that stopped daemons have left.
func noteServedLog(dataDir, path string) (*os.File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(notesFolder(dataDir), 0o700); err != nil {
		return nil, err
	}
	earlier, _ := readNotes(dataDir) // A note that cannot be read is left alone.
	file, err := createLocked(func() string { return filepath.Join(notesFolder(dataDir), randomName()+".json") })
	if err != nil {
		return nil, err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(note{version, path}), file.Sync()); err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), file.Close())
	}
	for _, notePath := range earlier[path] {
		removeUnlocked(notePath)
	}
	return file, nil
}

func removeUnlocked(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if tryLock(file) == nil {
		_ = os.Remove(path) // A note too many does no harm.
	}
}

// readNotes returns the paths of the notes of each served log.
func readNotes(dataDir string) (map[string][]string, error) {
	entries, err := os.ReadDir(notesFolder(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	notes := map[string][]string{}
	for _, entry := range entries {
		notePath := filepath.Join(notesFolder(dataDir), entry.Name())
		text, readErr := os.ReadFile(notePath)
		var n note
		switch {
		case errors.Is(readErr, fs.ErrNotExist), readErr == nil && len(text) == 0: // A daemon is starting, and has logged nothing.
		case readErr != nil:
			err = errors.Join(err, readErr)
		case json.Unmarshal(text, &n) != nil || n.Version != version:
			err = errors.Join(err, fmt.Errorf("%s is damaged, or is from a newer recod", notePath))
		default:
			notes[n.Path] = append(notes[n.Path], notePath)
		}
	}
	return notes, err
}

// awaitServedLines returns once the daemon that holds a note has written its queued lines, or has stopped.
func awaitServedLines(ctx context.Context, notePath string) error {
	file, err := os.Open(notePath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Chmod(askedMode); err != nil {
		return err
	}
	return awaitWriter(ctx, func() error {
		if info, err := file.Stat(); err != nil || !wasAsked(info) {
			return err
		}
		return tryLock(file)
	})
}
