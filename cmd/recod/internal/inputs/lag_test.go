package inputs

import (
	"testing"
	"time"

	"github.com/recod/recod/sources/input"
)

func TestLagIsTheWaitOfTheOldestUncommittedMessage(t *testing.T) {
	var b backlog
	for second, c := range []struct {
		first, other      input.Span
		messages, seconds int64
	}{
		{input.Span{Next: 0, End: 10}, input.Span{}, 10, 0},
		{input.Span{Next: 10, End: 20}, input.Span{}, 10, 0}, // busy, and keeping up
		{input.Span{Next: 15, End: 30}, input.Span{End: 1}, 16, 1},
		{input.Span{Next: 25, End: 40}, input.Span{End: 1}, 16, 1},
		{input.Span{Next: 40, End: 40}, input.Span{End: 1}, 1, 2}, // one partition is stuck
		{input.Span{Next: 2, End: 2}, input.Span{}, 0, 0},         // the topic was made afresh
	} {
		messages, age := b.update(input.Progress{0: c.first, 1: c.other}, time.Unix(int64(second), 0))
		if messages != c.messages || age != time.Duration(c.seconds)*time.Second {
			t.Errorf("at second %d: %d messages and %v, want %+v", second, messages, age, c)
		}
	}
}

func TestALongBacklogKeepsItsAgeInBoundedMemory(t *testing.T) {
	var b backlog
	for second := range int64(10 * mostSamples) {
		_, age := b.update(input.Progress{0: {End: second + 1}}, time.Unix(second, 0))
		if age != time.Duration(second)*time.Second || len(b.samples) > mostSamples {
			t.Fatalf("at second %d: %v, from %d samples", second, age, len(b.samples))
		}
	}
}
