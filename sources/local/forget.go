package local

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Forget drops some keys from every space, and from the saved cache even if this process does not save it. It drops the
// listed keys, and those for which more returns true. more may be nil, which saves a pass over the cache's memory.
func (c *Cache) Forget(listed map[string]bool, more func(key string) bool) error {
	spaces := c.knownSpaces()
	for _, s := range spaces {
		for key := range listed {
			c.Remove(s, key)
		}
	}
	if more != nil {
		var found [][]byte // Removing during the pass would make it skip entries.
		for spacedKey := range c.all {
			if spaceOf(spaces, spacedKey) != nil && more(string(spacedKey[spaceBytes:])) {
				found = append(found, spacedKey)
			}
		}
		for _, spacedKey := range found {
			c.Remove(spaceOf(spaces, spacedKey), string(spacedKey[spaceBytes:]))
		}
	}
	// A save that is under way may have read the keys already.
	saving.Lock()
	defer saving.Unlock()
	err := forgetSaved(c.savedPath(), func(key string) bool { return listed[key] || more != nil && more(key) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// forgetSaved rewrites a saved cache without the chosen keys. It removes the file if it cannot, which costs only a cold start.
func forgetSaved(path string, chosen func(key string) bool) error {
	// Two processes that rewrote the file at once would each bring back what the other dropped.
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	rewritten := path + ".rewritten"
	for _, partial := range []string{path + partSuffix, rewritten} {
		if err := os.Remove(partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if isOtherFile(path) {
		return nil
	}
	if err := copyWithout(chosen, path, rewritten); err != nil {
		_ = os.Remove(rewritten) // It may not have been created.
		return os.Remove(path)
	}
	return os.Rename(rewritten, path)
}

// copyWithout copies a saved cache, but for the entries of the chosen keys.
func copyWithout(chosen func(key string) bool, from, to string) error {
	old, err := os.Open(from)
	if err != nil {
		return err
	}
	defer old.Close()
	body, err := checkedBody(old)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if info, err := old.Stat(); err == nil { // A daemon must be able to read what root has rewritten.
		owner := info.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return cmp.Or(writeWithout(chosen, body, file), file.Sync(), file.Close())
}

func writeWithout(chosen func(key string) bool, body *io.SectionReader, to io.Writer) error {
	var damage error
	err := writeEntries(to, func(yield func(spacedKey, data []byte) bool) {
		for e, err := range entriesIn(body) {
			damage = err
			if err != nil || !chosen(string(e.spacedKey[spaceBytes:])) && !yield(e.spacedKey, e.data) {
				return
			}
		}
	})
	return cmp.Or(damage, err)
}
