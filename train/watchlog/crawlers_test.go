package watchlog

import (
	"fmt"
	"testing"
)

func TestWhoIsACrawler(t *testing.T) {
	for _, c := range []struct{ people, usual, heavy, counted int }{
		{people: 30, usual: 5, heavy: 500, counted: 500},
		{people: 30, usual: 5, heavy: 501, counted: 5},
		{people: 1, usual: 5, heavy: 501, counted: 5},
		{people: 30, usual: 150, heavy: 3000, counted: 3000},
		{people: 30, usual: 150, heavy: 3001, counted: 150},
		{people: 30, usual: 400, heavy: 5001, counted: 400},
		{people: 0, heavy: 6000, counted: 5000},
	} {
		var watches []string
		for i := range c.people * c.usual {
			watches = append(watches, fmt.Sprintf("person%d v%d 1", i/c.usual, i%c.usual))
		}
		for i := range c.heavy {
			watches = append(watches, fmt.Sprintf("heavy v%d %d", i, i))
		}
		l := collect(t, Latest, watches)
		counted, _ := l.Counted(0)
		if len(counted) != c.counted || l.CountedItems != c.counted || len(l.Watched(0)) != c.heavy || len(l.Items) != c.heavy {
			t.Errorf("%+v: %d of %d watches count, and %d of %d items", c, len(counted), len(l.Watched(0)), l.CountedItems, len(l.Items))
		}
	}
}
