package tier

import (
	"testing"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

func TestSharedEntriesCarryUnixTime(t *testing.T) {
	s := &source{Source: &plan.Source{Schema: value.NewSchema(value.TextType, nil)}}
	fill := func() []byte { return s.encode(entry{s.Schema.Absent, clock.Now(), clock.Now()}) }
	before := fill()
	clock.Step(-time.Hour)
	defer clock.Step(time.Hour)
	if s.decode(before).cell != nil {
		t.Error("an entry from before the clock was put back is served, and would stay fresh for an hour")
	}
	e := s.decode(fill())
	if age := time.Duration(clock.Now()-e.readAt) * time.Millisecond; e.cell == nil || age.Abs() > time.Minute {
		t.Errorf("a new entry has the cell %v and an age of %v", e.cell, age)
	}
}
