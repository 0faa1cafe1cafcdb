package wasm

import (
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

// headroom returns how much more memory this process and its children can take before Linux kills one of them.
// A container is often killed whole, so its limit counts too. On other systems the result is math.MaxUint64.
func headroom(root fs.FS) uint64 {
	room := uint64(math.MaxUint64)
	if kibibytes, ok := numberIn(root, "proc/meminfo", "MemAvailable:"); ok {
		room = kibibytes << 10
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		if _, group, ok := strings.Cut(line, "::"); ok {
			room = min(room, cgroupV2.headroom(root, group))
		} else if _, group, ok := strings.Cut(line, ":memory:"); ok {
			room = min(room, cgroupV1.headroom(root, group))
		}
	}
	return room
}

// cgroupLayout says where one version of cgroups keeps a group's limit, and which line of memory.stat has the
// memory that cannot be reclaimed.
type cgroupLayout struct{ mount, limitFile, usedLabel string }

var (
	cgroupV1 = cgroupLayout{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "}
	cgroupV2 = cgroupLayout{"sys/fs/cgroup", "memory.max", "anon "}
)

// headroom returns the least headroom among a group and its ancestors. A container sees only the root group.
func (c cgroupLayout) headroom(root fs.FS, group string) uint64 {
	room := uint64(math.MaxUint64)
	for group = path.Join("/", strings.TrimSpace(group)); ; group = path.Dir(group) {
		if limit, ok := numberIn(root, path.Join(c.mount, group, c.limitFile), ""); ok {
			used, _ := numberIn(root, path.Join(c.mount, group, "memory.stat"), c.usedLabel)
			room = min(room, limit-min(used, limit))
		}
		if group == "/" {
			return room
		}
	}
}

// numberIn finds the first line of a file that starts with label, and returns the number after the label.
func numberIn(root fs.FS, file, label string) (uint64, bool) {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			number, err := strconv.ParseUint(word, 10, 64)
			return number, err == nil
		}
	}
	return 0, false
}
