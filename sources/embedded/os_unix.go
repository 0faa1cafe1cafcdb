//go:build unix

package embedded

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// tryLock takes a lock that lasts until unlock, or until the file is closed. It returns errBusy if it cannot.
func tryLock(file *os.File, kind lockKind) error {
	how := unix.LOCK_SH
	if kind == exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errBusy
	}
	return err
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) } // It fails only for a closed file.

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// isDeleted reports whether an open file has no name left.
func isDeleted(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

// shareLike opens a new file to the users of another, where it may, as SQLite does for its own files.
func shareLike(file *os.File, model fs.FileInfo) {
	owner := model.Sys().(*syscall.Stat_t)
	_ = file.Chmod(model.Mode().Perm())
	_ = file.Chown(int(owner.Uid), int(owner.Gid))
}

// checkWritable returns why this process may not write to a file, or nil.
func checkWritable(path string) error { return unix.Access(path, unix.W_OK) }
