package journal

import (
	"errors"
	"testing"
)

func TestAheadKeepsTheOrderAndTheErrorAndCanBeLeft(t *testing.T) {
	const count = 10_000
	damaged := errors.New("damaged")
	isReading := false
	lines := func(yield func(*Line, error) bool) {
		isReading = true
		defer func() { isReading = false }()
		for i := range count {
			if !yield(&Line{Limit: i}, nil) {
				return
			}
		}
		yield(nil, damaged)
	}
	next := 0
	for line, err := range Ahead(lines) {
		if next < count && line.Limit != next || next == count && !errors.Is(err, damaged) {
			t.Fatalf("at %d came %+v, %v", next, line, err)
		}
		next++
	}
	if next != count+1 {
		t.Errorf("%d lines came", next)
	}
	for range Ahead(lines) {
		break
	}
	if isReading {
		t.Error("the reading outlives the loop")
	}
}
