package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
)

// writerTimeout is how long erasure and a live writer wait for each other.
const writerTimeout = 10 * time.Second

// Erased says what [Erase] removed.
type Erased struct {
	// Lines is the number of lines removed from the journal.
	Lines int
	// ServedLogs has each served log that was searched, by its path, with the number of lines removed from it. Copies that the
	// user has rotated away are not searched.
	ServedLogs map[string]int
	// Unreachable has the served logs that are not files, such as /dev/stdout, or that are not at their paths.
	Unreachable []string
}

// Hashes picks the lines that record one of Users as their user in an experiment, and that have all of Params.
type Hashes struct {
	Users  []plan.UserHash
	Params map[string]any
}

// Erase removes a user's lines from the journal's files in a data directory, and from the served logs of the daemons that use that
// directory. It removes each line that has all the values of any one group. A group's values are in any form that a
// request takes. It also removes each line of the journal that hashes picks.
//
// Erase includes the lines that live writers have queued, in this process or another. It replaces each file in one step,
// so a crash loses no other line. After an error, it has erased what it could, and it is safe to call again.
func Erase(ctx context.Context, dataDir string, declared []*plan.Param, hashes Hashes, groups ...map[string]any) (Erased, error) {
	erased := Erased{ServedLogs: map[string]int{}}
	m, err := newMatcher(declared, groups)
	if err != nil || len(groups) == 0 {
		return erased, err
	}
	if err := m.addHashes(declared, hashes); err != nil {
		return erased, err
	}
	// The outbox comes first, because its files can move to the other folder.
	err = errors.Join(erased.fromJournal(ctx, outboxOf(dataDir), m), erased.fromJournal(ctx, Folder(dataDir), m), erased.fromServedLogs(ctx, dataDir, m))
	return erased, err
}

func (e *Erased) fromJournal(ctx context.Context, folder string, m matcher) error {
	lock, err := lockFolder(ctx, folder)
	if lock == nil {
		return err
	}
	defer lock.Close()
	paths, err := filesUnder(folder)
	if err != nil {
		return err
	}
	failures := finishAll(ctx, paths)
	for i, path := range paths {
		paths[i] = finishedPath(path)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		lines, err := rewrite(ctx, path, m.matchesJournalLine)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // A file may have been empty, or have expired.
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
		}
		e.Lines += lines
	}
	return errors.Join(append(failures, removeCopies(folder))...)
}

// finishAll has the live writers write their queued lines and move on to new files. It then finishes the open files.
func finishAll(ctx context.Context, paths []string) (failures []error) {
	open := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isOpen(path) })
	for _, path := range open {
		if errors.Is(finish(path), errLocked) {
			_ = os.Chmod(path, askedMode) // If this fails, the wait below does too.
		}
	}
	for _, path := range open {
		err := awaitWriter(ctx, func() error { return finish(path) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
		}
	}
	return failures
}

func (e *Erased) fromServedLogs(ctx context.Context, dataDir string, m matcher) error {
	lock, err := lockFolder(ctx, notesFolder(dataDir))
	if lock == nil {
		return err
	}
	defer lock.Close()
	notes, err := readNotes(dataDir)
	failures := []error{err}
	for _, path := range slices.Sorted(maps.Keys(notes)) {
		if !isOwnFile(path) {
			e.Unreachable = append(e.Unreachable, path)
			continue
		}
		var awaited error
		for _, notePath := range notes[path] {
			awaited = errors.Join(awaited, awaitServedLines(ctx, notePath))
		}
		e.ServedLogs[path], err = rewrite(ctx, path, m.matchesServedLine)
		if err := errors.Join(awaited, err); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
		}
	}
	return errors.Join(failures...)
}

// lockFolder keeps other erasures out of a folder until the result is closed. It returns nil if there is no such folder.
func lockFolder(ctx context.Context, path string) (*os.File, error) {
	folder, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := retryWhileLocked(ctx, func() error { return tryLock(folder) }); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), folder.Close())
	}
	return folder, nil
}

// awaitWriter calls try for as long as it returns errLocked, but gives up on a writer that does not answer.
func awaitWriter(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, writerTimeout)
	defer cancel()
	err := retryWhileLocked(ctx, try)
	if errors.Is(err, errLocked) {
		return errors.New("the daemon that writes it does not answer; erase again once that daemon runs or has stopped")
	}
	return err
}
