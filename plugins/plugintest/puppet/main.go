// Puppet is a plugin for tests, which does what its input "do" says, well or badly. It builds as WASM
// and as a process.
package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recod/recod/plugins/sdk/go/recod"
)

const description = `
inputs:
  do: {type: text, once: true}
  x: {type: number, default: 7}
options:
  factor: {type: number, default: 1}
outputs:
  said: {type: text, default: nothing}
`

func init() {
	// A file in its directory changes how it starts.
	switch mood, _ := os.ReadFile("mood"); string(mood) {
	case "ill":
		fmt.Fprintln(os.Stderr, "the model is missing")
		os.Exit(3)
	case "slow":
		time.Sleep(time.Hour)
	case "changed":
		recod.Register(description+"about: another\n", run)
	default:
		fmt.Println("starting")
		recod.Register(description, run)
	}
}

func main() { recod.Serve() }

var (
	calls int
	hoard [][]byte
)

func run(b *recod.Batch) error {
	say := func(words ...any) {
		b.SetTexts("said", slices.Repeat([]string{strings.TrimSpace(fmt.Sprintln(words...))}, b.Len()))
	}
	for do := range strings.SplitSeq(b.Text("do"), "+") {
		switch verb, rest, _ := strings.Cut(do, " "); verb {
		case "keep":
			var rows []int
			for word := range strings.FieldsSeq(rest) {
				row, _ := strconv.Atoi(word)
				rows = append(rows, row)
			}
			b.Keep(rows)
		case "score":
			for i, x := range b.Numbers("x") {
				b.Rescore()[i] = x * b.Number("factor")
			}
		case "nan":
			b.Rescore()[0] = math.NaN()
		case "batch":
			say(b.IDs(), b.Numbers("x"), b.Now().Year(), b.Seed())
		case "count":
			calls++
			say(calls)
		case "look":
			_, fileErr := os.ReadDir(".")
			say(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.Contains(v, "PLUGIN") }), os.Args[min(1, len(os.Args)):], fileErr == nil)
		case "clock":
			say(time.Now().Year())
		case "dial":
			_, err := new(net.Dialer).DialContext(b.Context(), "tcp", rest)
			say(err == nil)
		case "pid":
			say(os.Getpid())
		case "spawn":
			child := exec.Command(rest, "600") //nolint:noctx // It is meant to outlast the call.
			if err := child.Start(); err != nil {
				return err
			}
			say(child.Process.Pid)
		case "wait":
			<-b.Context().Done()
		case "print":
			fmt.Println(rest)
		case "fail":
			return errors.New(rest)
		default:
			misbehave(verb)
		}
	}
	return nil
}

func misbehave(how string) {
	switch how {
	case "panic":
		panic("out of its mind")
	case "exit":
		os.Exit(3)
	case "loop":
		for i := 1; i != 0; i += 2 {
			calls = i
		}
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "litter":
		for range 50_000 {
			hoard = [][]byte{make([]byte, 3200)}
		}
	case "chatter":
		for range 1000 {
			fmt.Println("chatter")
		}
	}
}
