package embedded

import (
	"io/fs"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// isDeleted reports whether an open file has no name left.
func isDeleted(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

// copyPermissions gives file the mode and owner of model, as far as this process may. SQLite does the same for its
// side files.
func copyPermissions(file *os.File, model fs.FileInfo) {
	owner := model.Sys().(*syscall.Stat_t)
	_ = file.Chmod(model.Mode().Perm())
	_ = file.Chown(int(owner.Uid), int(owner.Gid))
}

// checkWritable returns why this process may not write to a file, or nil.
func checkWritable(path string) error { return unix.Access(path, unix.W_OK) }

// freeBytes returns the free space on the disk that holds path, or infinity if the free space is not known.
func freeBytes(path string) float64 {
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil || disk.Blocks == 0 {
		return math.Inf(1)
	}
	return float64(disk.Bavail) * float64(disk.Bsize)
}
