//go:build !unix

package embedded

import (
	"errors"
	"io/fs"
	"os"
)

var errNoLocks = errors.New("the embedded store needs the file locks of Linux, macOS or another Unix")

func tryLock(*os.File, lockKind) error { return errNoLocks }
func unlock(*os.File)                  {}
func inodeOf(fs.FileInfo) uint64       { return 0 }
func isDeleted(*os.File) bool          { return false }
func shareLike(*os.File, fs.FileInfo)  {}
func checkWritable(string) error       { return nil }

// SuspendBetweenTransactions does nothing, since only Unix has Ctrl-Z.
func SuspendBetweenTransactions() {}
