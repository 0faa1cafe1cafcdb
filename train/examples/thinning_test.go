package examples_test

import (
	"strconv"
	"testing"

	"github.com/recod/recod/train/examples"
)

func TestThinningKeepsAShortStreamWholeAndLittleOfALongOne(t *testing.T) {
	thinning := examples.Thinning{}
	thinning.Allow("home", 10_000)
	thinning.Allow("home", 20)
	kept := 0
	for page := 1; page <= 1_000_000; page++ {
		if thinning.Keeps("home", strconv.Itoa(page), 10) {
			kept++
		}
		if page == 1000 && kept != 1000 {
			t.Errorf("only %d of the first 1000 pages are kept", kept)
		}
	}
	if kept < 7500 || kept > 8300 { // 1000 * (1 + ln 1000) is 7908.
		t.Errorf("%d pages are kept", kept)
	}
	if thinning.Keeps("other", "1", 10) {
		t.Error("a scene with no allowance keeps a page")
	}
}
