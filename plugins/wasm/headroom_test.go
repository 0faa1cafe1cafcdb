package wasm

import (
	"math"
	"strings"
	"testing"
	"testing/fstest"
)

func filesOf(texts map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func TestHeadroomIsTheLeastOfTheMachinesAndItsGroups(t *testing.T) {
	const meminfo = "MemTotal:  100 kB\nMemAvailable:    50 kB\n"
	for want, texts := range map[uint64]map[string]string{
		math.MaxUint64: {},
		50 << 10:       {"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		600: {
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "5000\n",
			"sys/fs/cgroup/a/memory.max": "1000\n", "sys/fs/cgroup/a/memory.stat": "anon_thp 1\nanon 400\nfile 500\n",
		},
		700: {
			"proc/self/cgroup":                           "5:devices:/\n4:memory:/docker/id\n0::/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n", "sys/fs/cgroup/memory/memory.stat": "rss 1\ntotal_rss 300\n",
		},
		0: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "10\n", "sys/fs/cgroup/memory.stat": "anon 11\n"},
	} {
		if got := headroom(filesOf(texts)); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestTheBoundsShrinkToTheMemoryThatIsFree(t *testing.T) {
	if got := moduleBounds.within(math.MaxUint64); got != moduleBounds {
		t.Errorf("with memory to spare they are %+v", got)
	}
	b := moduleBounds.within(400 << 20)
	if b.Memory != 300<<20 || b.Load != 300<<20 || !strings.Contains(b.describe(b.Memory), "300 MiB of memory that is free") {
		t.Errorf("with 400 MiB free they are %+v, spelt %q", b, b.describe(b.Memory))
	}
}

// FuzzHeadroom checks that no group leads to more room than the machine has, or to an endless walk.
func FuzzHeadroom(f *testing.F) {
	f.Add("0::/a/../../b\n4:memory:x", "1000000")
	f.Fuzz(func(t *testing.T, groups, limit string) {
		texts := map[string]string{"proc/meminfo": "MemAvailable: 1 kB", "proc/self/cgroup": groups, "sys/fs/cgroup/memory.max": limit}
		if got := headroom(filesOf(texts)); got > 1<<10 {
			t.Errorf("got %d", got)
		}
	})
}
