package embedded

import (
	"os"

	"golang.org/x/sys/unix"
)

// birthOf returns the Unix nanosecond at which a file was created, or 0 if its file system does not say.
func birthOf(file *os.File) int64 {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		return 0
	}
	return max(stat.Btim.Nano(), 0)
}
