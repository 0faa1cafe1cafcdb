package panics

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestAPanicNamesItsLine(t *testing.T) {
	var empty []int
	_, _, line, _ := runtime.Caller(0)
	_, err := Catch(func() (int, error) { return empty[3], nil })
	want := fmt.Sprintf("panic at panics_test.go:%d: runtime error: index out of range", line+1)
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
