package watchlog

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// collect reads "user item time" triples, with commas between them.
func collect(t *testing.T, keep Repeats, watches []string) *Log {
	var c Collector
	for _, watch := range watches {
		var user, item string
		var at int64
		if _, err := fmt.Sscan(watch, &user, &item, &at); err != nil {
			t.Fatal(watch, err)
		}
		c.Add(user, item, at)
	}
	return c.Finish(keep)
}

func spell(l *Log, lists func(user int) []int32) string {
	var all []string
	for user, id := range l.Users {
		for _, item := range lists(user) {
			id += " " + l.Items[item]
		}
		all = append(all, id)
	}
	return strings.Join(all, ", ")
}

func TestOrderAndRepeats(t *testing.T) {
	watches := strings.Split("b 9 5,b 10 4,a x 3,a 9 1,a 9 4,a 9 4,b 007 6", ",")
	for keep, want := range map[Repeats]string{Earliest: "a 9 x, b 10 9 007", Latest: "a x 9, b 10 9 007"} {
		l := collect(t, keep, watches)
		if got := spell(l, l.Watched); got != want || fmt.Sprint(l.Items, l.Audience(0), l.End, l.Len()) != "[9 007 10 x] [0 1] 6 5" {
			t.Errorf("got %s; %+v", got, l)
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(watches), func(i, j int) { watches[i], watches[j] = watches[j], watches[i] })
		if shuffled := collect(t, keep, watches); !reflect.DeepEqual(l, shuffled) {
			t.Errorf("the order of the rows changes %+v to %+v", l, shuffled)
		}
	}
}

func TestTiesFollowNeitherTheIDsNorTheRows(t *testing.T) {
	var watches []string
	for user := range 1000 {
		for _, item := range "abcde" {
			watches = append(watches, fmt.Sprintf("%d %c 7", user, item))
		}
	}
	l := collect(t, Earliest, watches)
	last, beforeLast := map[string]int{}, map[string]int{}
	for user := range l.Users {
		last[l.Items[l.Watched(user)[4]]]++
		beforeLast[l.Items[l.Watched(user)[3]]]++
	}
	for _, item := range l.Items {
		if min(last[item], beforeLast[item]) < 150 || max(last[item], beforeLast[item]) > 250 {
			t.Errorf("%s is the last for %d users of 1000, and the one before it for %d", item, last[item], beforeLast[item])
		}
	}
	slices.Reverse(watches)
	if !reflect.DeepEqual(l, collect(t, Earliest, watches)) {
		t.Error("the order of the rows changes the log")
	}
}
