package changelog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// follower has a log in memory, and its own position in it.
type follower struct {
	*Log
	t  *testing.T
	at Position
}

func newFollower(t *testing.T) *follower {
	return &follower{Log: Open(scratch.New(time.Now), "log:"), t: t}
}

func (f *follower) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *follower) add(keyParts ...string) {
	f.t.Helper()
	f.must(f.Append(f.t.Context(), keyParts))
}

// fillPages appends key parts that fill a page each, and returns them.
func (f *follower) fillPages(count int) (keyParts []string) {
	for i := range count {
		keyParts = append(keyParts, fmt.Sprint(i, strings.Repeat("x", fullBytes)))
		f.add(keyParts[i])
	}
	return keyParts
}

func (f *follower) put(name, text string) { storetest.Write(f.t, f.home, storetest.Put(name, text)) }

func (f *follower) read() (keyParts []string, complete bool) {
	f.t.Helper()
	keyParts, end, complete, err := f.Since(f.t.Context(), f.at)
	f.must(err)
	f.at = end
	return keyParts, complete
}

func (f *follower) expect(want ...string) {
	f.t.Helper()
	if got, complete := f.read(); !complete || !slices.Equal(got, want) {
		f.t.Errorf("the log gives %d key parts %.9q, complete %v; want %d, %.9q", len(got), got[:min(len(got), 5)], complete, len(want), want[:min(len(want), 5)])
	}
}

// expectGap checks that the follower is told that it has missed changes, and that it can go on from there.
func (f *follower) expectGap() {
	f.t.Helper()
	if _, complete := f.read(); complete {
		f.t.Error("the log claims to be complete")
	}
	f.add("later")
	f.expect("later")
}

func TestAFollowerGetsEachChangeOnce(t *testing.T) {
	f := newFollower(t)
	f.expect()
	f.add("a", `电"影`)
	f.add("a")
	f.expect("a", `电"影`, "a")
	f.expect()
	f.expect(f.fillPages(3)...)
	f.add("b")
	f.expect("b")
}

func TestEndSkipsWhatWasWrittenBefore(t *testing.T) {
	f := newFollower(t)
	f.fillPages(2)
	var err error
	f.at, err = f.End(t.Context())
	f.must(err)
	f.add("a")
	f.expect("a")
}

func TestTheLargestAppendIsKeptWhole(t *testing.T) {
	f := newFollower(t)
	keyParts := make([]string, MostKeys)
	for i := range keyParts {
		keyParts[i] = fmt.Sprintf("%036d", i) // as long as a UUID
	}
	f.add(keyParts...)
	f.expect(keyParts...)
}

func TestAFollowerThatFallsTooFarBehindIsTold(t *testing.T) {
	f := newFollower(t)
	f.expect(f.fillPages(keptPages + 1)...)
	f.fillPages(keptPages + 1)
	f.expectGap()
}

func TestAFollowerIsToldOfWhatTheStoreHasLost(t *testing.T) {
	for name, lose := range map[string]func(f *follower){
		"the header":     func(f *follower) { storetest.Write(t, f.home, storetest.Delete("log:header")) },
		"a header's end": func(f *follower) { f.put("log:header", `{"version":1,"log":"`) },
		"a page": func(f *follower) {
			f.fillPages(3)
			storetest.Write(t, f.home, storetest.Delete("log:1"))
		},
		"the latest write": func(f *follower) {
			before := storetest.Get(t.Context(), f.home, "log:header")
			f.add("b")
			f.expect("b")
			f.put("log:header", before)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFollower(t)
			f.add("a")
			f.expect("a")
			lose(f)
			f.expectGap()
		})
	}
}

func TestAResetLeavesNoKeyPart(t *testing.T) {
	f := newFollower(t)
	f.fillPages(3)
	f.read()
	f.must(f.Reset(t.Context()))
	for key, err := range f.home.Scan(t.Context(), store.Key{}) {
		f.must(err)
		if text := storetest.Get(t.Context(), f.home, key); strings.Contains(text, "xxx") {
			t.Errorf("%s still has %.80s", key, text)
		}
	}
	f.expectGap()
}

func TestAFollowerGetsWhatWasWrittenAfterAGap(t *testing.T) {
	for name, makeGap := range map[string]func(f *follower){
		"a reset":       func(f *follower) { f.must(f.Reset(t.Context())) },
		"a lost header": func(f *follower) { storetest.Write(t, f.home, storetest.Delete("log:header")) },
		"a lost page": func(f *follower) {
			f.fillPages(2)
			storetest.Write(t, f.home, storetest.Delete("log:0"))
		},
	} {
		f := newFollower(t)
		f.add("a")
		f.expect("a")
		makeGap(f)
		want := f.fillPages(3)
		got, complete := f.read()
		if complete || !slices.Equal(got[max(len(got)-len(want), 0):], want) {
			t.Errorf("after %s, the log gives %.9q, complete %v", name, got, complete)
		}
	}
}

func TestAKeyPartIsFoundInAPageThatAFailedResetLeft(t *testing.T) {
	f := newFollower(t)
	isA := func(keyPart string) bool { return keyPart == "a" }
	f.add("b")
	f.must(f.Reset(t.Context()))
	if f.MayName(t.Context(), isA) {
		t.Error("an empty log names a key part")
	}
	f.put("log:0", headerText)
	if !f.MayName(t.Context(), isA) {
		t.Error("the page was not searched")
	}
}

func TestWritersOnSeveralNodesLoseNoChange(t *testing.T) {
	f := newFollower(t)
	nodes := []*Log{f.Log, Open(f.home, f.prefix), Open(f.home, f.prefix)}
	var want []string
	var writers sync.WaitGroup
	for i := range 300 {
		keyPart := fmt.Sprintf("%0100d", i) // so that pages turn meanwhile
		want = append(want, keyPart)
		writers.Go(func() {
			if err := nodes[i%len(nodes)].Append(t.Context(), []string{keyPart}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	got, complete := f.read()
	slices.Sort(got)
	if !complete || !slices.Equal(got, want) {
		t.Errorf("the log has %d of %d key parts, complete %v", len(got), len(want), complete)
	}
}

// refusing is a store that cannot be written.
type refusing struct{ store.Store }

func (refusing) Write(_ context.Context, writes []store.Write) []store.Outcome {
	return slices.Repeat([]store.Outcome{{Err: store.ErrDenied}}, len(writes))
}

func TestAWriterIsToldIfTheStoreRefuses(t *testing.T) {
	log := Open(refusing{scratch.New(time.Now)}, "log:")
	for _, err := range []error{log.Append(t.Context(), []string{"a"}), log.Reset(t.Context())} {
		if !errors.Is(err, store.ErrDenied) {
			t.Errorf("the error is %v", err)
		}
	}
}

// This header is in format 1, which must be read for good.
const headerText = `{"version":1,"log":"L","page":0,"first":0,"keys":["a"]}`

func TestALogIsReadAndWrittenInFormat1(t *testing.T) {
	f := newFollower(t)
	f.put("log:header", headerText)
	f.expect("a")
	f.add("b")
	storetest.Expect(t, f.home, "log:header", strings.Replace(headerText, `"a"`, `"a","b"`, 1))
}

func TestALogInANewerFormatIsNeitherReadNorOverwritten(t *testing.T) {
	const newer = `{"page":"of another shape","version":2}`
	f := newFollower(t)
	f.put("log:header", newer)
	_, endErr := f.End(t.Context())
	_, _, _, sinceErr := f.Since(t.Context(), Position{})
	for _, err := range []error{endErr, sinceErr, f.Append(t.Context(), []string{"a"}), f.Reset(t.Context())} {
		if !strings.Contains(fmt.Sprint(err), "is in format 2, and this recod reads format 1: use a newer recod") {
			t.Errorf("the error is %v", err)
		}
	}
	storetest.Expect(t, f.home, "log:header", newer)
}

// Whatever the store holds, a follower gets the next change or is told of a gap.
func FuzzStoredPages(f *testing.F) {
	f.Add(headerText, "")
	f.Add(strings.Replace(headerText, `"page":0`, `"page":1`, 1), headerText)
	f.Add(`{"version":1,"log":"L","page":-1,"first":-2}`, "null")
	f.Add(`{"version":1,"keys":["a"]}`, "{")
	f.Add(`{"version":2}`, "")
	f.Fuzz(func(t *testing.T, header, firstPage string) {
		log := newFollower(t)
		log.put("log:header", header)
		log.put("log:0", firstPage)
		var err error
		_, log.at, _, err = log.Since(t.Context(), Position{})
		if err != nil {
			return
		}
		log.add("new")
		got, _, complete, err := log.Since(t.Context(), log.at)
		if err == nil && complete && !slices.Equal(got, []string{"new"}) {
			t.Errorf("the changes are %q", got)
		}
	})
}
