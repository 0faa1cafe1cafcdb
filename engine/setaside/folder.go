// Package setaside keeps the messages of inputs that could not be stored, a file for each, in the data directory.
package setaside

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/recod/recod/internal/limit"
)

const version = 1

// Message is a message that was set aside.
type Message struct {
	// Name says where the message is in its queue.
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Time is when the message was sent, if that is known.
	Time time.Time `json:"time,omitzero"`
	// Counted says that the message must add to no counter if it is tried again.
	Counted bool   `json:"counted,omitempty"`
	Body    []byte `json:"-"`
}

// stored is the content of a message's file. JSON text cannot hold a body that is not UTF-8.
type stored struct {
	Version int `json:"version"`
	Message
	Text   string `json:"message,omitempty"`
	Binary []byte `json:"message_base64,omitempty"`
}

// ErrFull is the error of Add when only files that it must spare are left to delete.
var ErrFull = errors.New("the folder is full")

// Folder holds the messages of one input. It is safe for concurrent use, and anyone may delete or edit its files.
type Folder struct {
	Path string
	// MaxFiles and MaxBytes bound the folder.
	MaxFiles int
	MaxBytes int64

	mu    sync.Mutex
	files []fs.FileInfo // oldest first; some may have been deleted since they were listed
	bytes int64         // of files
}

func root(dataDir string) string { return filepath.Join(dataDir, "set-aside") }

// Open returns the folder of an input. The first Add creates it.
func Open(dataDir, input string) *Folder {
	f := &Folder{Path: filepath.Join(root(dataDir), input), MaxFiles: limit.SetAsideMessages, MaxBytes: limit.SetAsideBytes}
	f.relist()
	return f
}

func (f *Folder) relist() {
	f.files = filesIn(f.Path)
	f.bytes = 0
	for _, file := range f.files {
		f.bytes += file.Size()
	}
}

// filesIn lists a folder, oldest first. It leaves out hidden files. A folder that cannot be listed has no files.
func filesIn(path string) (files []fs.FileInfo) {
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(info.Name(), ".") {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}

// Add stores a message durably, in place of any earlier one with the same file name. If the folder is full, Add deletes the
// oldest files, but none of the newest spare files.
func (f *Folder) Add(file string, m Message, spare int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.makeRoom(spare); err != nil {
		return err
	}
	if err := os.MkdirAll(f.Path, 0o700); err != nil {
		return err
	}
	path := filepath.Join(f.Path, file)
	_, err := os.Stat(path)
	isNew := err != nil
	// The message of a half-written file is not committed, and so is delivered again.
	if err := errors.Join(write(path, storedOf(m)), syncFolder(f.Path)); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && isNew {
		f.files = append(f.files, info)
		f.bytes += info.Size()
	}
	return nil
}

func (f *Folder) isFull() bool { return len(f.files) >= f.MaxFiles || f.bytes >= f.MaxBytes }

func (f *Folder) makeRoom(spare int) error {
	if f.isFull() && len(f.files) <= spare {
		f.relist() // Someone may have made room.
	}
	for f.isFull() {
		if len(f.files) <= spare {
			return ErrFull
		}
		if err := remove(filepath.Join(f.Path, f.files[0].Name())); err != nil {
			return err
		}
		f.bytes -= f.files[0].Size()
		f.files = f.files[1:]
	}
	return nil
}

// Files returns the names of the files, oldest first.
func (f *Folder) Files() (names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.relist()
	for _, file := range f.files {
		names = append(names, file.Name())
	}
	return names
}

// Read returns the message in a file.
func (f *Folder) Read(file string) (Message, error) {
	data, err := os.ReadFile(filepath.Join(f.Path, file))
	if err != nil {
		return Message{}, err
	}
	return decode(data)
}

// Update replaces the message in a file, and keeps the file's age. It does nothing if the file has been deleted.
// The file may be the only copy of the message, so it is replaced in one step. The caller holds the folder's lock.
func (f *Folder) Update(file string, m Message) error {
	path := filepath.Join(f.Path, file)
	draft := filepath.Join(f.Path, ".draft")
	defer os.Remove(draft)
	if err := write(draft, storedOf(m)); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil {
		err = os.Chtimes(draft, time.Time{}, info.ModTime())
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Remove deletes a file, if it is there.
func (f *Folder) Remove(file string) error { return remove(filepath.Join(f.Path, file)) }

// Lock keeps other daemons on the same data directory from taking the lock. It fails if one has it.
func (f *Folder) Lock() (unlock func(), _ error) {
	folder, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", f.Path, err), folder.Close())
	}
	return func() { _ = folder.Close() }, nil
}

func decode(data []byte) (Message, error) {
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return Message{}, err
	}
	if s.Version != version {
		return Message{}, fmt.Errorf("the file has version %d, and this recod reads version %d", s.Version, version)
	}
	s.Body = slices.Concat(s.Binary, []byte(s.Text))
	return s.Message, nil
}

func storedOf(m Message) stored {
	s := stored{Version: version, Message: m, Binary: m.Body}
	if utf8.Valid(m.Body) {
		s.Text = string(m.Body)
		s.Binary = nil
	}
	return s
}

// write stores a value as JSON, and syncs the file.
func write(path string, content any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	return errors.Join(encoder.Encode(content), file.Sync(), file.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
