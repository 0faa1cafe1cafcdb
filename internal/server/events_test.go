package server

import (
	"net"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOffLoopbackEventsNeedAToken(t *testing.T) {
	for ip, open := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		address := &net.TCPAddr{IP: net.ParseIP(ip)}
		if got := eventAccess("", address); (got != nobody) != open || eventAccess("s3cret", address) != tokenHolders {
			t.Errorf("on %s with no token the access is %v", ip, got)
		}
	}
	response := httptest.NewRecorder()
	api{events: nobody}.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "POST", "/v1/events/watch?uid=1&item=a", nil))
	if response.Code != 403 || !strings.Contains(response.Body.String(), "RECOD_TOKEN") {
		t.Errorf("the answer is %d %s", response.Code, response.Body)
	}
}
