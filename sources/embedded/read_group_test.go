package embedded

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/sources/store"
)

func TestWhichReadsJoinAGroup(t *testing.T) {
	var groups readGroups
	now := time.Now()
	expect := func(names string, want int) {
		t.Helper()
		group, got := groups.join(keysOf(strings.Fields(names)), now)
		if group == nil {
			got = -1
		}
		if got != want {
			t.Fatalf("%q joins at %d, want %d", names, got, want)
		}
	}
	expect("", -1)
	expect("a b c d e", -1)
	expect("a b", 0)
	expect("c b", -1)
	for i := 2; i < maxGroupKeys; i++ {
		expect(fmt.Sprint(i), i)
	}
	expect("c", -1)
	groups.seal(now)
	expect("a", 0)

	now = now.Add(2 * longYield)
	groups.seal(now)
	expect("a", -1)
	now = now.Add(pauseFactor * 2 * longYield)
	expect("a", 0)
}

// The test leads each group itself, so that the other reads are sure to join.
func TestEachReadOfAGroupGetsItsOwnAnswer(t *testing.T) {
	s, err := Options{MaxValueBytes: 5 << 20}.Open(filepath.Join(t.TempDir(), "store.db"))
	must(t, err)
	defer s.Close()
	write(t, s, put("a", "1"), put("b", "2"), put("c", "3"), put("huge", strings.Repeat("h", 6<<20)))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, leader := range map[string]struct {
		ctx context.Context
		key string
	}{"usual": {t.Context(), "a"}, "too large": {t.Context(), "huge"}, "out of time": {ended, "a"}} {
		group, _ := s.groups.join(keysOf([]string{leader.key}), time.Now())
		var reads sync.WaitGroup
		for names, want := range map[string]string{"absent b": " 2", "c": "3"} {
			reads.Go(func() {
				var got []string
				for _, result := range s.get(t.Context(), strings.Fields(names)...) {
					got = append(got, string(result.Bytes))
					if result.Err != nil || result.Found != (len(result.Bytes) > 0) {
						t.Errorf("%s: %s gives %+v", name, names, result)
					}
				}
				if strings.Join(got, " ") != want {
					t.Errorf("%s: %s gives %q, want %q", name, names, got, want)
				}
			})
		}
		if err := s.get(ended, "late")[0].Err; !errors.Is(err, context.Canceled) {
			t.Errorf("%s: a read that is out of time gives %v", name, err)
		}
		for joined := 0; joined < 5 && !t.Failed(); runtime.Gosched() {
			s.groups.mu.Lock()
			joined = len(group.keys)
			s.groups.mu.Unlock()
		}
		s.groups.seal(group.began)
		s.queryFor(leader.ctx, group)
		reads.Wait()
	}
}

func TestAReadThatSharesAQuerySeesEveryEarlierWrite(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "store.db"))
	var users sync.WaitGroup
	for user := range 16 {
		users.Go(func() {
			key := fmt.Sprint("user", user)
			for version := range 10 {
				want := fmt.Sprint(key, " ", version)
				if _, err := s.queueAndCommit(t.Context(), []store.Write{put(key, want)}); err != nil {
					t.Error(err)
				}
				if got := s.get(t.Context(), key)[0]; got.Err != nil || string(got.Bytes) != want {
					t.Errorf("read %q, %v after writing %q", got.Bytes, got.Err, want)
				}
			}
		})
	}
	users.Wait()
}
