package embedded

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// birthOf returns the Unix nanosecond at which a file was created, or 0 if its file system does not say.
func birthOf(file *os.File) int64 {
	var stat unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
}
