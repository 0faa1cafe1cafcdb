package server

import "testing"

func TestALargeBufferIsPooledOnlyAfterALargePage(t *testing.T) {
	for _, c := range []struct {
		pageBytes, bufferBytes int
		want                   bool
	}{{100, 16 << 10, true}, {100, 17 << 10, false}, {300 << 10, 1 << 20, true}, {200 << 10, 1 << 20, false}, {2 << 20, 2 << 20, false}} {
		if isWorthPooling(make([]byte, c.pageBytes, c.bufferBytes)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
