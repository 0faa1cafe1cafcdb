//go:build linux || darwin

package embedded

import (
	"math"

	"golang.org/x/sys/unix"
)

// freeBytes returns the room on the disk of a file. Where that is not known, it takes there to be plenty.
func freeBytes(path string) float64 {
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil || disk.Blocks == 0 {
		return math.Inf(1)
	}
	return float64(disk.Bavail) * float64(disk.Bsize)
}
