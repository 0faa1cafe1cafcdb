package erase

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// A daemon holds things in memory that it will later write to disk or to storage. So an erasure sends a notice to each daemon
// on its data directory, and waits for the answers. They travel as files, which need no address or token, and reach another
// container. docs/formats.md specifies the files.
const (
	inboxesFolder = "daemons"
	noticeVersion = 1
	noticeSuffix  = ".notice"
	answerSuffix  = ".answer"

	pollInterval = 100 * time.Millisecond
	// answerTimeout is longer than a daemon takes to stop, during which it does not answer.
	answerTimeout = time.Minute
)

// Notice tells a process what to drop from its memory.
type Notice struct {
	Version int `json:"version"`
	// Pending has, by the name of a source, the keys whose unwritten counts are to be discarded.
	Pending map[string]keySet `json:"pending,omitempty"`
	// Cached has the key parts to drop from the local caches, of any source. Dropping too many costs only a read.
	Cached *keySet `json:"cached,omitempty"`
	// Deleted has, by the name of a source, the key parts whose items are to leave the vector indexes.
	Deleted map[string][]string `json:"deleted,omitempty"`
	// AwaitsBatches asks a daemon to answer only once it has stored the messages that it has checked against the erased users.
	AwaitsBatches bool `json:"awaits_batches,omitempty"`
}

// Apply does what the notice asks, in the process that the lease belongs to. p is that process's rules.
func (n Notice) Apply(p *plan.Plan, lease *tier.Lease) error {
	for name, keys := range n.Pending {
		lease.DropPending(name, keys.has)
	}
	for name, keyParts := range n.Deleted {
		lease.ForgetIndexed(name, keyParts)
	}
	switch {
	case n.Cached == nil:
		return nil
	case n.Cached.Patterns == nil:
		return lease.ForgetCached(p, n.Cached.Listed, nil)
	}
	return lease.ForgetCached(p, n.Cached.Listed, n.Cached.mayHave)
}

// Inbox is where a daemon gets notices: a folder that the daemon keeps locked for as long as it runs.
type Inbox struct {
	DataDir string

	folder *os.File // nil until Open has succeeded
	path   string
}

// Open creates the inbox, unless it is open already. The data directory must exist.
func (b *Inbox) Open() error {
	if b.folder != nil {
		return nil
	}
	parent := filepath.Join(b.DataDir, inboxesFolder)
	if _, err := os.Stat(b.DataDir); err != nil {
		return err
	}
	_, _ = liveInboxes(parent) // This removes the inboxes of daemons that were killed.
	// The folder is hidden until it is locked, or it would be taken for a killed daemon's.
	name := rand.Text()
	hidden := filepath.Join(parent, "."+name)
	err := fs.ErrNotExist
	for errors.Is(err, fs.ErrNotExist) { // A daemon that is stopping may remove the parent.
		if err := os.MkdirAll(parent, 0o750); err != nil {
			return err
		}
		err = os.Mkdir(hidden, 0o700)
	}
	if err != nil {
		return err
	}
	folder, err := os.Open(hidden)
	if err != nil {
		return err
	}
	b.path = filepath.Join(parent, name)
	if err := errors.Join(unix.Flock(int(folder.Fd()), unix.LOCK_EX), os.Rename(hidden, b.path)); err != nil {
		return errors.Join(err, folder.Close(), os.RemoveAll(hidden), os.RemoveAll(b.path))
	}
	b.folder = folder
	return nil
}

// Close removes the inbox. Call it once the daemon has written all that it ever will.
func (b *Inbox) Close() {
	if b.folder != nil {
		_ = os.RemoveAll(b.path)            // The next erasure removes whatever is left.
		_ = os.Remove(filepath.Dir(b.path)) // It fails while another daemon has an inbox.
		_ = b.folder.Close()
	}
}

// Serve passes each notice to apply, and answers it with the error, until ctx ends.
func (b *Inbox) Serve(ctx context.Context, apply func(Notice) error) {
	for ticks := time.Tick(pollInterval); b.folder != nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		entries, _ := os.ReadDir(b.path) // If the inbox cannot be read or written, the erasure times out and says so.
		for _, entry := range entries {
			if stem, ok := strings.CutSuffix(filepath.Join(b.path, entry.Name()), noticeSuffix); ok {
				answer := ""
				if err := readAndApply(stem+noticeSuffix, apply); err != nil {
					answer = err.Error()
				}
				_ = publish(stem+answerSuffix, []byte(answer))
			}
		}
	}
}

func readAndApply(path string, apply func(Notice) error) error {
	content, err := os.ReadFile(path)
	if err := errors.Join(err, os.Remove(path)); err != nil {
		return err
	}
	var n Notice
	if err := json.Unmarshal(content, &n); err != nil {
		return err
	}
	if n.Version != noticeVersion {
		return fmt.Errorf("it reads notices in format %d, and this one is in format %d: erase with the daemon's own release", noticeVersion, n.Version)
	}
	return apply(n)
}

// publish writes a file that appears whole. The folder keeps it private, and a daemon must be able to read what root sends.
func publish(path string, content []byte) error {
	const draftSuffix = ".part"
	err := errors.Join(os.WriteFile(path+draftSuffix, content, 0o600), os.Chmod(path+draftSuffix, 0o644))
	if err != nil {
		_ = os.Remove(path + draftSuffix) // It may not have been created.
		return err
	}
	return os.Rename(path+draftSuffix, path)
}

// liveInboxes returns the paths of the inboxes whose daemons run, and removes the others.
func liveInboxes(parent string) (paths []string, _ error) {
	entries, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case isAbandoned(path):
			_ = os.RemoveAll(path) // On a read-only disk, there is nothing else to do.
		default:
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// isAbandoned reports whether an inbox's daemon has certainly ended.
func isAbandoned(path string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer folder.Close()
	return unix.Flock(int(folder.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

// tellDaemons sends a notice to every daemon on a data directory, and waits until each has answered or ended.
func tellDaemons(ctx context.Context, dataDir string, n Notice) error {
	n.Version = noticeVersion
	content, err := json.Marshal(n)
	if err != nil {
		return err
	}
	inboxes, all := liveInboxes(filepath.Join(dataDir, inboxesFolder))
	for _, inbox := range inboxes {
		all = errors.Join(all, tell(ctx, inbox, content))
	}
	return all
}

func tell(ctx context.Context, inbox string, notice []byte) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	stem := filepath.Join(inbox, rand.Text())
	defer os.Remove(stem + noticeSuffix)
	defer os.Remove(stem + answerSuffix)
	sendErr := publish(stem+noticeSuffix, notice)
	for {
		answer, err := os.ReadFile(stem + answerSuffix)
		switch {
		case err == nil && len(answer) > 0:
			return errors.New(string(answer))
		case err == nil, isAbandoned(inbox):
			return nil
		case sendErr != nil:
			return sendErr
		}
		select {
		case <-time.After(pollInterval / 10):
		case <-ctx.Done():
			return fmt.Errorf("it does not answer, and may still save or write the user's data: %w", ctx.Err())
		}
	}
}
