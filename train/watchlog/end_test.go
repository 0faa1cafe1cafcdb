package watchlog

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const day = 86_400_000

func TestStraysDoNotEndTheLog(t *testing.T) {
	for name, c := range map[string]struct {
		users, watches int // after the others, who are 100 users with one watch at time 1
		gap, end       int64
	}{
		"one row":              {1, 1, 900 * day, 1},
		"one device":           {1, 8, 900 * day, 1},
		"a few devices":        {5, 1, 2 * day, 1},
		"the next date":        {1, 1, day, 1 + day},
		"many users come back": {6, 1, 900 * day, 1 + 900*day},
		"much of the log":      {1, 50, 900 * day, 1 + 900*day},
	} {
		var watches []string
		for user := range 100 {
			watches = append(watches, fmt.Sprintf("%d a 1", user))
		}
		for i := range c.users * c.watches {
			watches = append(watches, fmt.Sprintf("%d v%d %d", i%c.users, i, 1+c.gap))
		}
		if l := collect(t, Latest, watches); l.End != c.end || l.Len() != len(watches) {
			t.Errorf("%s: the log has %d watches, and ends at %d", name, l.Len(), l.End)
		}
	}
}

func TestTheGapsOfAQuietLogMakeNoStrays(t *testing.T) {
	var watches []string
	for user := range int64(100) {
		watches = append(watches, fmt.Sprintf("%d a %d", user, user*5*day))
	}
	if l := collect(t, Latest, watches); l.End != 99*5*day || l.Strays != 0 {
		t.Errorf("the log ends at %d, before %d strays", l.End, l.Strays)
	}
	if l := collect(t, Latest, append(watches, fmt.Sprint("x b ", int64(600*day)))); l.End != 99*5*day || l.Strays != 1 {
		t.Errorf("the log ends at %d, before %d strays", l.End, l.Strays)
	}
}

func TestWatchesAheadOfTheClockKeepTheirOrder(t *testing.T) {
	c := Collector{Now: time.UnixMilli(100)}
	for item, at := range []int64{50, 99, 100, 700, 700, 900} {
		c.Add("ann", fmt.Sprint(item), at)
	}
	l := c.Finish(Latest)
	if !slices.Equal(l.Times(0), []int64{50, 97, 98, 99, 99, 100}) || l.End != 100 {
		t.Errorf("the times are %v, and the end is %d", l.Times(0), l.End)
	}
}
