package gcpace

import "testing"

func TestGarbageFollowsWhatIsScannedAndNotTheCache(t *testing.T) {
	for _, c := range []struct{ live, scanned, want uint64 }{ // MiB
		{16, 8, 32},
		{200, 8, 100},
		{400, 8, 128},
		{11_000, 8, 128},
		{4000, 1000, 500},
	} {
		// GOGC is a whole number, and is rounded up.
		got := c.live * uint64(garbagePercent(c.live<<20, c.scanned<<20)) / 100
		if got < c.want || got > c.want+c.live/100 {
			t.Errorf("%+v: it allows %d MiB", c, got)
		}
	}
}
