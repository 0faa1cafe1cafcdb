package wasm

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"
)

// init turns the process into a compiler if compileInChild started it. The program's main then never runs,
// so a program that embeds the engine needs no code for this.
func init() {
	encoded, ok := os.LookupEnv(jobVariable)
	if !ok {
		return
	}
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		fmt.Fprintf(os.Stderr, "the environment variable %s is internal to recod, and must not be set: %v\n", jobVariable, err)
		os.Exit(1)
	}
	if j.Dir == "" { // the parent will have to compile it again
		j.Memory = min(j.Memory, j.Load)
	}
	// If the machine runs out of memory first, Linux is to kill this process and not the parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	runtime.GOMAXPROCS(2) // one thread to compile, and one to watch the bounds
	debug.SetGCPercent(100)
	debug.SetMemoryLimit(int64(j.Memory / 4 * 3)) // so that garbage is not what passes the bound
	go j.watch()
	answer(j.run())
}

func (j job) run() (mark string, payload []byte) {
	code, err := io.ReadAll(os.Stdin)
	if err != nil {
		return markRefused, []byte(err.Error())
	}
	code, err = addFuel(code)
	if err != nil {
		return markRefused, []byte(err.Error())
	}
	cost, err := j.compile(code)
	if err == nil && cost > j.Load && j.Dir != "" {
		cost, err = j.compile(code) // now only loads the machine code, as the parent will
	}
	switch {
	case err != nil:
		return markFailed, []byte(err.Error())
	case cost > j.Load && j.Dir != "":
		return markCostly, fmt.Appendf(nil, "once compiled, it takes more than %s to load", j.describe(j.Load))
	}
	return markCompiled, code
}

// compile compiles a module, and returns its cost in bytes: the code, the machine code, and all that wazero allocated.
func (j job) compile(code []byte) (cost uint64, err error) {
	before := allocatedBytes()
	m := &module{}
	if err := m.compile(code, j.Dir); err != nil {
		return 0, err
	}
	return allocatedBytes() - before + uint64(len(code)) + largestFile(j.Dir), m.close()
}

func largestFile(dir string) (size uint64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size = max(size, uint64(info.Size()))
		}
		return nil
	})
	return size
}

// watch ends the process when it passes a bound, or when its parent has gone.
func (j job) watch() {
	for range time.Tick(5 * time.Millisecond) {
		switch {
		case heldMemory() > j.Memory:
			answer(markCostly, fmt.Appendf(nil, "compiling it takes more than %s", j.describe(j.Memory)))
		case processorTime() > j.Time:
			answer(markCostly, fmt.Appendf(nil, "compiling it takes more than the limit of %v s of processor time", j.Time.Seconds()))
		case os.Getppid() != j.Parent:
			syscall.Exit(1)
		}
	}
}

// heldMemory returns the bytes that Go's runtime has taken from the system and not given back.
func heldMemory() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

// processorTime returns the processor time that this process has used.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// answering lets only the first answer through.
var answering sync.Mutex

// answer prints a mark and its payload, and exits. It avoids os.Exit, which sleeps under the race detector and
// writes coverage files.
func answer(mark string, payload []byte) {
	answering.Lock()
	for _, part := range [][]byte{[]byte(mark), payload} {
		if _, err := os.Stdout.Write(part); err != nil {
			syscall.Exit(1)
		}
	}
	syscall.Exit(0)
}
